# make [OUT=DIR] [WRITEGATE=FILE] [ARGS='--minutes 20']    soak; ARGS=--help lists the options
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench
WRITEGATE ?= $(ROOT)/target/release/writegate
LINT := $(ROOT)/.tools/npm/lint/node_modules
export PATH := $(ROOT)/.tools/bin:$(PATH)

.PHONY: soak lint

soak:
	@'$(ROOT)/.ci/need' openssl npm:rigs
	node main.mjs --writegate '$(WRITEGATE)' --out '$(OUT)' $(ARGS)

lint:
	@'$(ROOT)/.ci/need' npm:lint
	'$(LINT)/.bin/tsc' --checkJs --strict --noEmit --module nodenext --target es2023 \
	  --typeRoots '$(LINT)/@types' --types node *.mjs
