# make [WRITEGATE_BIN=FILE] [OUT=DIR]    pack the npm packages and the wheel around an executable
# make lint

ROOT := $(abspath ..)
OUT ?= $(ROOT)/target/packages
WRITEGATE_BIN ?= $(ROOT)/target/release/writegate
TOOLS := $(ROOT)/.tools
NPM := $(TOOLS)/npm/packages/node_modules
PIP := $(TOOLS)/pip/packages/bin

.PHONY: packages lint

packages:
	./pack '$(WRITEGATE_BIN)' '$(OUT)'

lint:
	./generate
	@'$(ROOT)/.ci/need' pip:mypy
	'$(NPM)/.bin/tsc' --project node --noEmit
	'$(NPM)/.bin/tsc' --checkJs --strict --noEmit --skipLibCheck --module node16 --target es2023 \
	  --typeRoots '$(NPM)/@types' node/pack.mjs '$(ROOT)/src/browser/preload.cjs'
	cd python && '$(TOOLS)/pip/mypy/bin/mypy' --strict --cache-dir '$(TOOLS)/mypy-cache' \
	  --python-executable '$(PIP)/python' writegate hatch_build.py
