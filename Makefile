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
LINT := rust clippy npm:lint pip:lint shellcheck actionlint pip:mypy pip:gguf

# The tests that take long, by parts of their names: gibibytes, crashes by the hundred, time-outs and whole subsystems.
SLOW := gibibyte killed_a_hundred job::load job::clients proxy::limits gate::timeouts gate::judge ledger::fleet
SLOW += service::ending service::isolation service::operating gate::plan::vary gate::plan::user cli::plan
SLOW += headless_shell light_watch every_row_of_the_table credentials::cookies
SLOW += $(addprefix browser::,answers chrome console daemon endings jail launch loss notice observer watcher)

.PHONY: help demo test test-slow test-docs test-interop test-apps check-systems test-windows test-arm
.PHONY: fuzz lint fmt schemas release packages bench tools

help: ## list the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: ## stage an order at a sample shop in a real browser, and apply it
	@$(need) rust chromium
	cargo run -- demo

test: ## run the quick tests, some in real Chromium
	@$(need) $(TEST)
	cargo test --locked --no-fail-fast -- $(addprefix --skip=,$(SLOW))

test-slow: ## run the tests that `make test` leaves out
	@$(need) $(TEST)
	cargo test --locked --no-fail-fast --lib --test e2e -- $(SLOW)

test-docs: ## check the links, and run the commands of the README and the tutorial
	@$(need) rust git chromium curl npm:rigs app:tiddlywiki
	node tests/docs/links.mjs
	$(if $(WRITEGATE_BIN),,cargo build --locked)
	WRITEGATE_BIN="$(or $(WRITEGATE_BIN),$(CURDIR)/target/debug/writegate)" node tests/docs/run.mjs

test-interop: ## run the tests against third-party programs; SKIP="…" leaves some out
	@$(need) $(INTEROP)
	cargo test --locked --test interop -- $(addprefix --skip=,$(SKIP))

APPS ?= $(patsubst tests/apps/%/app,%,$(wildcard tests/apps/*/app))

TABLE ?= docs/apps.md

test-apps: ## test on real apps, and rewrite the results in docs/apps.md; APPS="…" picks some
	@$(need) rust chromium npm:rigs $(addprefix app:,$(APPS))
	$(if $(WRITEGATE_BIN),,cargo build --locked)
	node tests/apps/run.mjs $(if $(KEEP),--keep "$(KEEP)") $(if $(TABLE),--table "$(TABLE)") \
	  $(if $(CHECKS),--checks $(CHECKS)) $(APPS)

check-systems: ## type-check and lint the program for macOS and Windows
	@$(need) rust clippy
	.ci/cross/check

test-windows: ## build for Windows, and run the portable tests under Wine
	.ci/cross/windows

test-arm: ## build a static executable for 64-bit Arm, and run the portable tests under QEMU
	.ci/cross/arm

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

lint: ## check the Rust, JavaScript, TypeScript, Python, shell and workflow
	@$(need) $(LINT)
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test interop -- -D warnings
	cargo metadata --locked --format-version 1 --manifest-path tests/fuzz/Cargo.toml >/dev/null
	.tools/npm/lint/node_modules/.bin/biome ci --error-on-warnings
	.tools/npm/lint/node_modules/.bin/tsc --checkJs --strict --noEmit --module preserve --target es2023 \
	  src/ui/console/*.js
	.tools/npm/lint/node_modules/.bin/tsc --checkJs --strict --noEmit --module nodenext --target es2023 \
	  --typeRoots .tools/npm/lint/node_modules/@types --types node tests/docs/*.mjs
	.tools/actionlint/bin/actionlint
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
