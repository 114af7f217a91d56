# make [OUT=DIR] [WRITEGATE=FILE] [MODEL=OWNER/NAME] [THREADS=N]    evaluate; an interrupted run goes on
# make tune MODEL=OWNER/NAME                                       compare prompts
# make lint

ROOT := $(abspath ../..)
OUT ?= $(ROOT)/target/bench/judge
WRITEGATE ?= $(ROOT)/target/release/writegate
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
THREADS ?= 2
TOOLS := $(ROOT)/.tools

.PHONY: evaluate tune lint

evaluate:
	@test -x '$(WRITEGATE)' || { echo "$(WRITEGATE) is missing: run 'cargo build --release'" >&2; exit 2; }
	@'$(ROOT)/.ci/need' data:labelled npm:github-schema llama.cpp 'model:$(MODEL)'
	@mkdir -p '$(OUT)'
	python3 cases.py '$(TOOLS)' > '$(OUT)/cases.jsonl'
	python3 evaluate.py --writegate '$(WRITEGATE)' --out '$(OUT)' --threads $(THREADS) \
	  --server '$(TOOLS)/llama.cpp/bin/llama-server' --model '$(TOOLS)/models/$(notdir $(MODEL)).gguf'

tune:
	@'$(ROOT)/.ci/need' data:labelled npm:github-schema pytorch
	@mkdir -p '$(OUT)'
	python3 cases.py '$(TOOLS)' > '$(OUT)/cases.jsonl'
	'$(TOOLS)/pytorch/bin/python' tune.py '$(OUT)/cases.jsonl' '$(MODEL)' $(THREADS)

lint:
	@'$(ROOT)/.ci/need' pip:mypy pip:gguf
	'$(TOOLS)/pip/mypy/bin/mypy' --strict --cache-dir '$(TOOLS)/mypy-cache' \
	  --python-executable '$(TOOLS)/pip/gguf/bin/python' *.py
