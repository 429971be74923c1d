# Every target installs the tools that it needs: see scripts/tools.sh.
#   PROFILE=quick   build the WebAssembly without link-time optimisation; PROFILE=debug, without any
#   NAMES=1         keep function names in it, for profilers
#   ARGS="…"        arguments for `make bench` and `make test-cluster`
export BASALT_PROFILE := $(or $(PROFILE),$(BASALT_PROFILE),release)
export BASALT_NAMES := $(or $(NAMES),$(BASALT_NAMES))

TOOLS := set -e; . scripts/tools.sh;
NODE_TEST := node --test --test-concurrency=2

.PHONY: build notebook bench test lint test-rust test-corpus test-wasm test-node test-browser test-cluster test-ecosystem test-install clean
.NOTPARALLEL:

build:
	@sh scripts/build.sh

notebook: build
	@$(TOOLS) cd www; npm run dev

bench: build
	@$(TOOLS) need_packages bench; need_browser; use_threaded_node; node bench/run.mjs $(ARGS)

test: lint test-rust test-corpus test-wasm test-node test-browser test-cluster test-ecosystem test-install

lint:
	@$(TOOLS) need_rust; cargo fmt --all --check; cargo clippy --workspace --all-targets -- -D warnings
	@$(TOOLS) need_packages .; npm run --silent lint

test-rust:
	@$(TOOLS) need_rust; cargo test --workspace

# The corpus's files on indexes take too long without optimisation.
test-corpus:
	@$(TOOLS) need_rust; corpus="$${BASALT_TEST_DATA:-../shared/data}/sqllogictest"; \
	if [ -d "$$corpus" ]; then \
		cargo run --bin sqlite-corpus -- "$$corpus"/select*.test "$$corpus/random"; \
	else echo "Skipped SQLite's corpus: $$corpus is missing. Set BASALT_TEST_DATA."; fi

test-wasm:
	@$(TOOLS) need_browser; use_wasm_toolchain; \
	wasm-pack test --mode no-install --headless --chrome --chromedriver "$$CHROMEDRIVER" src/wasm --profile wasm-debug

# A Node with threads, and then the machine's own if that has none, without the tests that concern only the engine.
test-node: build
	@$(TOOLS) need_packages bench; use_threaded_node; $(NODE_TEST) tests/node/*.test.mjs
	@$(TOOLS) node_has_threads || $(NODE_TEST) $(filter-out %/sql.test.mjs %/differential.test.mjs,$(wildcard tests/node/*.test.mjs))

test-browser: build
	@$(TOOLS) cd www; node_modules/.bin/tsc
	@$(TOOLS) need_browser; need_firefox; $(NODE_TEST) tests/browser/*.test.mjs

test-cluster: build
	@$(TOOLS) need_packages bench; need_browser; use_threaded_node; node tests/cluster/run.mjs $(ARGS)

test-ecosystem: build
	@$(TOOLS) need_packages tests/ecosystem; need_browser; use_threaded_node; node --test tests/ecosystem/*.test.mjs

test-install: build
	@$(TOOLS) BASALT_TOOLS="$$TOOLS" node --test tests/install/*.test.mjs

clean:
	rm -rf target pkg/dist pkg/generated www/dist
