# make [OUT=DIR] [WRITEGATE=FILE] [ARGS='--writes 10000 --rows 100']    measure
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench
WRITEGATE ?= $(ROOT)/target/release/writegate
LINT := $(ROOT)/.tools/npm/lint/node_modules
export PATH := $(ROOT)/.tools/bin:$(PATH)

.PHONY: measure lint

measure:
	@'$(ROOT)/.ci/need' chromium npm:rigs
	node '$(ROOT)/tests/rigs/bare.mjs' -- node main.mjs --writegate '$(WRITEGATE)' --out '$(OUT)' $(ARGS)

lint:
	@'$(ROOT)/.ci/need' npm:lint
	'$(LINT)/.bin/tsc' --checkJs --strict --noEmit --module nodenext --target es2023 \
	  --typeRoots '$(LINT)/@types' --types node *.mjs
