# make [OUT=DIR] [WRITEGATE=FILE] [ARGS='--seconds 10']    writes a second on PostgreSQL, beside pgbench
# make kills [ARGS='--kills 100']                          kill gates and the database under load
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench
WRITEGATE ?= $(ROOT)/target/release/writegate
LINT := $(ROOT)/.tools/npm/lint/node_modules
export PATH := $(ROOT)/.tools/bin:$(PATH)

.PHONY: rate kills lint

rate kills:
	@'$(ROOT)/.ci/need' node postgres
	node $@.mjs --writegate '$(WRITEGATE)' --out '$(OUT)' $(ARGS)

lint:
	@'$(ROOT)/.ci/need' npm:lint
	'$(LINT)/.bin/tsc' --checkJs --strict --noEmit --module nodenext --target es2023 \
	  --typeRoots '$(LINT)/@types' --types node *.mjs
