# Each target installs what it lacks through .ci/need, which says what it installs.
export PATH := $(CURDIR)/.tools/bin:$(PATH):$(HOME)/.cargo/bin
need := $(CURDIR)/.ci/need

# What the targets need. To add a program, give it a line in .ci/need and name it here.
TEST := rust chromium chromium-headless-shell curl openssl postgres pgbouncer python npm:rigs
INTEROP := $(TEST) pip:django
INTEROP += certutil firefox git npm:clients
INTEROP += npm:graphql npm:protocols pip:jupyterlab pip:streamlit
INTEROP += chromedriver jq npm:drivers pip:drivers npm:packages pip:packages
INTEROP += newer-node npm:agents pip:browser-use
INTEROP += npm:mcp npm:everything npm:filesystem npm:goose pip:mcp
INTEROP += llama.cpp model:HuggingFaceTB/SmolLM2-135M-Instruct
LINT := rust clippy npm:lint pip:lint shellcheck pip:mypy pip:gguf

.PHONY: help demo test test-interop test-apps fuzz lint fmt schemas release packages bench tools

help: ## list the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: ## rehearse an edit of a sample shop in a real browser
	@$(need) rust chromium
	cargo run -- demo

test: ## run the tests, those in real Chromium too
	@$(need) $(TEST)
	cargo test --locked --no-fail-fast

test-interop: ## run the tests against third-party programs
	@$(need) $(INTEROP)
	cargo test --locked --test interop

APPS ?= $(patsubst tests/apps/%/app,%,$(wildcard tests/apps/*/app))

TABLE ?= docs/apps.md

test-apps: ## test on real apps, and rewrite the results in docs/apps.md; APPS="…" picks some
	@$(need) rust chromium npm:rigs $(addprefix app:,$(APPS))
	$(if $(WRITEGATE_BIN),,cargo build --locked)
	node tests/apps/run.mjs $(if $(KEEP),--keep "$(KEEP)") $(if $(TABLE),--table "$(TABLE)") \
	  $(if $(CHECKS),--checks $(CHECKS)) $(APPS)

FUZZ ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 600

fuzz: ## fuzz each parser for ten minutes
	@$(need) rust cargo-fuzz
	cd tests/fuzz && for target in $(FUZZ); do \
	  mkdir -p corpus/$$target && \
	  cargo fuzz run --fuzz-dir . --dev --sanitizer none $$target corpus/$$target seeds/$$target -- \
	    -dict=dictionaries/$$target.dict -max_len=512 -entropic_scale_per_exec_time=1 \
	    -timeout=60 -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

lint: ## check the Rust, JavaScript, TypeScript, Python and shell
	@$(need) $(LINT)
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test interop -- -D warnings
	cargo metadata --locked --format-version 1 --manifest-path tests/fuzz/Cargo.toml >/dev/null
	.tools/npm/lint/node_modules/.bin/biome ci --error-on-warnings
	.tools/npm/lint/node_modules/.bin/tsc --checkJs --strict --noEmit --module preserve --target es2023 \
	  src/ui/console/*.js
	$(MAKE) -C clients lint
	$(MAKE) -C bench/judge lint
	$(MAKE) -C bench/soak lint
	.tools/pip/lint/bin/ruff check
	.tools/pip/lint/bin/ruff format --check
	.ci/shell-scripts | xargs shellcheck
	$(if $(wildcard bench/Makefile),$(MAKE) -C bench lint)

fmt: ## format the Rust, JavaScript and Python
	@$(need) $(LINT)
	cargo fmt
	.tools/npm/lint/node_modules/.bin/biome check --write
	.tools/pip/lint/bin/ruff format

schemas: ## rewrite policy/schema.json and docs/openapi.json from the types
	@$(need) rust
	REWRITE_SCHEMAS=1 cargo test --locked --lib the_committed_schema

release: ## build target/release/writegate, on Linux with profile-guided optimisation
	@$(need) rust
ifeq ($(shell uname),Linux)
	$(MAKE) -C bench product
else
	cargo build --locked --release
endif

packages: release ## put this platform's npm tarballs and wheel in target/packages
	$(MAKE) -C clients

bench: ## measure the gate beside a direct connection and other proxies
	@$(need) rust
	$(MAKE) -C bench

tools: ## install all that the tests and linters need
	@$(need) $(INTEROP) $(LINT)
