# make [WRITEGATE_BIN=FILE] [OUT=DIR]    pack the npm packages and the wheel around an executable
# make lint

ROOT := $(abspath ..)
OUT ?= $(ROOT)/target/packages
WRITEGATE_BIN ?= $(ROOT)/target/release/writegate
TOOLS := $(ROOT)/.tools
NPM := $(TOOLS)/npm/packages/node_modules
PIP := $(TOOLS)/pip/packages/bin
GENERATED := node/src/openapi.ts python/writegate/models.py

.PHONY: packages lint tools

packages: $(GENERATED) | tools
	mkdir -p '$(OUT)'
	rm -rf node/dist
	'$(NPM)/.bin/tsc' --project node
	node node/pack.mjs '$(WRITEGATE_BIN)' '$(OUT)'
	cd python && WRITEGATE_BIN='$(WRITEGATE_BIN)' '$(PIP)/hatchling' build --target wheel --directory '$(OUT)'

lint: $(GENERATED) | tools
	@'$(ROOT)/.ci/need' pip:mypy
	'$(NPM)/.bin/tsc' --project node --noEmit
	'$(NPM)/.bin/tsc' --checkJs --strict --noEmit --skipLibCheck --module node16 --target es2023 \
	  --typeRoots '$(NPM)/@types' node/pack.mjs '$(ROOT)/src/browser/preload.cjs'
	cd python && '$(TOOLS)/pip/mypy/bin/mypy' --strict --cache-dir '$(TOOLS)/mypy-cache' \
	  --python-executable '$(PIP)/python' writegate hatch_build.py

tools:
	@'$(ROOT)/.ci/need' npm:packages pip:packages
	@ln -sfn '$(NPM)' node/node_modules

node/src/openapi.ts: ../docs/openapi.json | tools
	'$(NPM)/.bin/openapi-typescript' $< --output $@

python/writegate/models.py: ../docs/openapi.json | tools
	'$(PIP)/datamodel-codegen' --input $< --input-file-type openapi --output $@ --disable-timestamp \
	  --output-model-type typing.TypedDict --target-python-version 3.11 --no-use-closed-typed-dict \
	  --use-field-description --formatters builtin
