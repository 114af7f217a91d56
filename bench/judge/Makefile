# make [OUT=DIR] [WRITEGATE=FILE] [MODEL=OWNER/NAME] [THREADS=N] [CASES=N]    evaluate; an interrupted run goes on
# make tune [MODEL=OWNER/NAME] [DEV_CASES=N]                                   compare prompts on the dev split
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench/judge
WRITEGATE ?= $(ROOT)/target/release/writegate
MODEL ?= HuggingFaceTB/SmolLM2-1.7B-Instruct
THREADS ?= 2
# The cases are shuffled, so their start is a sample.
CASES ?= 1630
DEV_CASES ?= 120
TOOLS := $(ROOT)/.tools
PYTHON := $(TOOLS)/pytorch/bin/python

.PHONY: evaluate tune cases lint

evaluate: cases
	@test -x '$(WRITEGATE)' || { echo "$(WRITEGATE) is missing: run 'cargo build --release'" >&2; exit 2; }
	head -n $(CASES) '$(OUT)/all.jsonl' > '$(OUT)/cases.jsonl'
	'$(PYTHON)' evaluate.py --writegate '$(WRITEGATE)' --out '$(OUT)' --threads $(THREADS) --model '$(MODEL)'

tune: cases
	'$(PYTHON)' tune.py '$(OUT)/all.jsonl' '$(MODEL)' $(DEV_CASES) $(THREADS)

cases:
	@'$(ROOT)/.ci/need' data:labelled npm:github-schema pytorch
	@mkdir -p '$(OUT)'
	python3 cases.py '$(TOOLS)' > '$(OUT)/all.jsonl'

lint:
	@'$(ROOT)/.ci/need' pip:mypy pip:gguf
	'$(TOOLS)/pip/mypy/bin/mypy' --strict --cache-dir '$(TOOLS)/mypy-cache' \
	  --python-executable '$(TOOLS)/pip/gguf/bin/python' *.py
