# make run      build Portico and start it; options go in ARGS
# make site     build portico and portico-launcher, for a whole site
# make test     check and test everything; LAB=1 adds the Slurm suites
# make demo     start the lab, and Portico on it as the lab's user ada
# make bench    measure the speed targets, on the lab
#
# The lab needs root and a disposable Debian 12 machine. See end2end/lab/README.md.

.PHONY: run release site test lint rust-tests browser-tests demo bench lab
.NOTPARALLEL:

# The toolchain is looked for, and if need be fetched, only when a recipe runs cargo.
CARGO = tools=$$(scripts/toolchain) && PATH=$${tools:+$$tools:}$$PATH cargo
export CARGO_TARGET_DIR := $(CURDIR)/target
export LAB

TYPESCRIPT = app/widgets end2end end2end/lab/oidc
JUPYTER = target/tools/jupyter

run: release
	@exec target/release/portico $(ARGS)

release:
	@scripts/need npm npm
	@echo "Building Portico. The first time takes some minutes, and the last step is silent while it builds the browser's side."
	@$(CARGO) build --release --locked

site:
	@scripts/need npm npm
	@$(CARGO) build --release --locked --package portico --package portico-launcher

test: lint rust-tests browser-tests
ifneq ($(LAB),1)
	@echo "Not run: the Slurm suites (end2end/tests/slurm and site, and end2end/tests/both on Slurm). They need: make test LAB=1"
endif

lint: $(TYPESCRIPT:%=%/node_modules)
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked -p portico-app --features hydrate --target wasm32-unknown-unknown -- -D warnings
	for folder in $(TYPESCRIPT); do (cd $$folder && npx tsc --noEmit) || exit; done
	cd end2end && npx prettier --check --log-level=warn . ../app/widgets ../style

rust-tests:
	$(CARGO) test --locked --workspace

# `cargo test` has built the binaries that these run.
browser-tests: rust-tests end2end/node_modules $(JUPYTER)/installed $(if $(filter 1,$(LAB)),lab)
	$(if $(filter 1,$(LAB)),@scripts/need nginx nginx-light && scripts/need systemd-socket-activate systemd)
	@scripts/need $${CHROMIUM:-chromium,chromium-browser,google-chrome} chromium
	cd end2end && npx playwright test $(ARGS)

demo: lab release
	@exec scripts/demo target/release/portico $(ARGS)

bench: lab site end2end/node_modules
	@scripts/need $${CHROMIUM:-chromium,chromium-browser,google-chrome} chromium
	@scripts/need nginx nginx-light
	@scripts/need wrk wrk
	@cd end2end && PORTICO=$(CURDIR)/target/release/portico npx tsx bench/index.ts $(ARGS)

lab:
	end2end/lab/lab install
	end2end/lab/lab up

%/node_modules: %/package-lock.json
	@scripts/need npm npm
	cd $* && npm ci --include=dev --ignore-scripts --no-audit --no-fund
	@touch $@

$(JUPYTER)/installed: end2end/lab/config/requirements.txt
	python3 -m venv --clear $(JUPYTER)
	$(JUPYTER)/bin/pip install --quiet --requirement $<
	@touch $@
