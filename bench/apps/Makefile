# make [OUT=DIR] [WRITEGATE=FILE] [APPS='adminer tiddlywiki'] [PAIRS=5]    real apps, recorded and with no gate
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench
WRITEGATE ?= $(ROOT)/target/release/writegate
APPS ?= adminer tiddlywiki
PAIRS ?= 5
LINT := $(ROOT)/.tools/npm/lint/node_modules
export PATH := $(ROOT)/.tools/bin:$(PATH)

.PHONY: measure lint

measure:
	@'$(ROOT)/.ci/need' chromium npm:rigs $(addprefix app:,$(APPS))
	node main.mjs '$(WRITEGATE)' '$(OUT)' $(PAIRS) $(APPS)

lint:
	@'$(ROOT)/.ci/need' npm:lint
	'$(LINT)/.bin/tsc' --checkJs --strict --noEmit --module nodenext --target es2023 \
	  --typeRoots '$(LINT)/@types' --types node *.mjs
