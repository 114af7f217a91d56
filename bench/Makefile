# make [ARGS='--scenarios read --repeats 3']    build and measure; ARGS=--help lists the options
# make measure                                 the same, without the browser and the chart
# make lint

ROOT := $(abspath ..)
PRODUCT_TARGET := $(ROOT)/target
BENCH_TARGET := $(abspath $(or $(CARGO_TARGET_DIR),$(ROOT)/target/bench))
WRITEGATE := $(PRODUCT_TARGET)/release/writegate
MITMPROXY := $(ROOT)/.tools/mitmproxy
OUT ?= $(BENCH_TARGET)
# In this order: the chart draws what the others have measured.
PARTS := $(wildcard browser) $(wildcard apps) $(wildcard console) $(wildcard fleet) $(wildcard chart)

.PHONY: all measure product rig lint

all: measure
	for part in $(PARTS); do $(MAKE) -C $$part ARGS= OUT='$(abspath $(OUT))' WRITEGATE='$(WRITEGATE)' || exit; done

measure: product rig $(MITMPROXY)/bin/mitmdump
	'$(BENCH_TARGET)/release/rig' --writegate '$(WRITEGATE)' --mitmdump '$(MITMPROXY)/bin/mitmdump' \
		--out '$(OUT)' $(ARGS)

$(MITMPROXY)/bin/mitmdump:
	peers/mitmproxy/install '$(MITMPROXY)'

product: rig
	CARGO_TARGET_DIR='$(PRODUCT_TARGET)' RIG='$(BENCH_TARGET)/release/rig' pgo/build

rig:
	cargo build --release --locked --target-dir '$(BENCH_TARGET)'

# In the product's folder, where its own checks have built many of the same dependencies.
lint:
	cargo fmt --all --check
	cargo clippy --locked --target-dir '$(PRODUCT_TARGET)' -- -D warnings
	for part in $(PARTS); do $(MAKE) -C $$part lint || exit; done
