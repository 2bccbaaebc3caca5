# Every cargo command takes --workspace. That selects one set of features, so all targets share
# one compile of the AWS SDK.

CARGO_TARGET_DIR ?= target
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spotkeeper
DEBUG := $(CARGO_TARGET_DIR)/debug
FUNCTIONS := request poll update teardown provider events console dashboard
PYTHON_SOURCES = $(shell find infra tests -name '*.py' -not -path '*/node_modules/*')

# Tools live in folders named after the checksum of their pins, so checkouts can share them.
checksum = $(firstword $(shell cksum < $(1)))
PYTHON_TOOLS := $(CACHE)/lint-$(call checksum,.ci/tools/lint.txt)
MOTO := $(CACHE)/moto-$(call checksum,.ci/tools/moto.txt)
BENCH_TOOLS := $(CACHE)/bench-$(call checksum,.ci/tools/bench.txt)
NODE_TOOLS := $(CACHE)/node-$(call checksum,.ci/tools/package-lock.json)
CDK_PACKAGES := infra/cdk/node_modules/.package-lock.json
TERRAFORM ?= tofu
AWS_PROVIDER := $(CACHE)/terraform-provider-aws-6.46.0
SHELLCHECK := $(or $(shell command -v shellcheck),$(CACHE)/shellcheck/bin/shellcheck)

export CHECKPOINT_DISABLE := 1
export NPM_CONFIG_AUDIT := false
export NPM_CONFIG_FUND := false
export NPM_CONFIG_UPDATE_NOTIFIER := false

.PHONY: build generate demo test test-all test-front-ends test-guest sweep test-live lint bench dist front-ends

build:
	cargo build --locked --workspace --bins

generate:
	REGENERATE=1 cargo test --locked --workspace --test current

demo: build
	$(DEBUG)/spotkeeper demo

# The end-to-end tests mostly wait, so more tests run at once than there are cores.
export RUST_TEST_THREADS ?= $(shell expr 3 \* $$(getconf _NPROCESSORS_ONLN))

test: build
	cargo test --locked --workspace

# Adds the slow scenarios, and the tests that need other programs: see docs/contributing.md.
# The quick scenarios record their calls as they run, and the least-privilege test reads that recording.
RECORDING := $(abspath $(CARGO_TARGET_DIR))/recording

test-all: $(MOTO)/installed $(NODE_TOOLS)/installed $(BENCH_TOOLS)/installed
	rm -rf $(RECORDING)
	mkdir -p $(RECORDING)
	SCENARIO_DEMANDS=$(RECORDING)/demands $(MAKE) test
	cargo test --locked --workspace --test scenarios -- --ignored
	PATH="$(MOTO)/bin:$$PATH" cargo test --locked --workspace --test kubernetes --test moto
	SCENARIO_DEMANDS=$(RECORDING)/demands NODE_PATH=$(NODE_TOOLS)/node_modules BOTOCORE_PYTHON=$(BENCH_TOOLS)/bin/python \
		cargo test --locked --workspace --test privilege
	$(MAKE) test-front-ends

test-front-ends: build $(NODE_TOOLS)/installed $(CDK_PACKAGES) $(AWS_PROVIDER)/installed
	TERRAFORM=$(TERRAFORM) NODE_PATH=$(NODE_TOOLS)/node_modules \
	AWS_PROVIDER_FOLDER=$$(echo $(AWS_PROVIDER)/plugins/*/hashicorp/aws/*/*) \
		cargo test --locked --workspace --test end_to_end -- --ignored $(ONLY)

# Boots Debian under QEMU, one test at a time.
GUEST := $(CACHE)/guest-$(call checksum,tests/tests/guest/image/build.sh)

test-guest: $(GUEST)/root.img
	GUEST_IMAGE=$(GUEST) cargo test --locked --workspace --test guest -- --test-threads 1 $(ONLY)

$(GUEST)/root.img:
	tests/tests/guest/image/build.sh $(GUEST)

# `make test-all` tries only a sample of the faults, and plays only a few seeds of the careless user and of chaos.
SEEDS ?= 1000

sweep:
	SWEEP_RUNS=all MONTH_SEEDS=0..$(SEEDS) CHAOS_SEEDS=0..$(SEEDS) LIFE_SEEDS=2..14 MIX_SEEDS=0..100 \
		cargo test --locked --release --workspace --test scenarios -- --include-ignored --nocapture

# Runs the end-to-end tests that need no sandbox in the account of your AWS configuration.
LIVE_NAME := spotkeeper-live
FUNCTIONS_DIR ?= $(DEBUG)
SAVED_REPLIES := $(abspath $(CARGO_TARGET_DIR))/live-replies.jsonl

test-live:
	@test "$(LIVE)" = yes || { echo "This launches instances in your AWS account. To go ahead: make test-live LIVE=yes" >&2; exit 1; }
	$(MAKE) build
	rm -f $(SAVED_REPLIES)
	$(DEBUG)/spotkeeper deploy --name $(LIVE_NAME) --functions $(FUNCTIONS_DIR)
	trap '$(DEBUG)/spotkeeper destroy --name $(LIVE_NAME) --delete-table || exit 1' EXIT; \
	SPOTKEEPER_LIVE_INSTALLATION=$(LIVE_NAME) SPOTKEEPER_SAVED_REPLIES=$(SAVED_REPLIES) \
		cargo test --locked --workspace --test end_to_end -- anywhere:: --show-output
	SPOTKEEPER_SAVED_REPLIES=$(SAVED_REPLIES) cargo test --locked --workspace --test scenarios replies::

lint: $(PYTHON_TOOLS)/installed $(NODE_TOOLS)/installed $(CDK_PACKAGES) $(SHELLCHECK)
	cargo fmt --all --check
	python3 tests/structure.py
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo clippy --locked --workspace --test '*' -- --deny warnings
	$(PYTHON_TOOLS)/bin/cfn-lint infra/template.yaml infra/examples/*.yaml
	$(NODE_TOOLS)/node_modules/.bin/asl-validator --json-path infra/reconcile.asl.json
	$(PYTHON_TOOLS)/bin/ruff check --no-cache $(PYTHON_SOURCES)
	$(PYTHON_TOOLS)/bin/ruff format --no-cache --check --line-length 110 $(PYTHON_SOURCES)
	$(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports --cache-dir $(PYTHON_TOOLS)/mypy $(PYTHON_SOURCES)
	$(SHELLCHECK) .ci/run shared/core/src/guest/*.sh tests/tests/guest/image/build.sh
	$(TERRAFORM) fmt -check -diff -recursive infra/terraform tests/tests
	$(NODE_TOOLS)/node_modules/.bin/tsc --strict --noEmit --project infra/cdk
	$(NODE_TOOLS)/node_modules/.bin/tsc --strict --noEmit --allowJs --checkJs --target es2022 infra/cli/src/dashboard/page.js
	cp .ci/tools/eslint.config.mjs $(NODE_TOOLS)
	$(NODE_TOOLS)/node_modules/.bin/eslint --config $(NODE_TOOLS)/eslint.config.mjs --max-warnings 0 .ci infra tests

bench: $(BENCH_TOOLS)/installed
	cargo build --locked --workspace --bins --release
	BENCH_PYTHON=$(BENCH_TOOLS)/bin/python cargo bench --locked --workspace --bench '*'

# The archive is laid out so that `sam deploy` finds each function where the template says it is. It has no
# infra folder, so the manual's paths are shortened to match.
PROFILE ?= release
BINARIES = $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
RELEASE = spotkeeper-$(VERSION)-$(shell rustc --print host-tuple)

dist:
	cargo build --locked --workspace --bins --profile $(PROFILE)
	rm -rf dist/$(RELEASE)
	mkdir -p dist/$(RELEASE)/bin $(FUNCTIONS:%=dist/$(RELEASE)/functions/%)
	cp $(BINARIES)/spotkeeper dist/$(RELEASE)/bin
	for f in $(FUNCTIONS); do cp $(BINARIES)/spotkeeper-$$f dist/$(RELEASE)/functions/$$f/bootstrap || exit; done
	cp -R infra/template.yaml infra/reconcile.asl.json infra/examples infra/schema infra/kubernetes LICENSE README.md CHANGELOG.md docs dist/$(RELEASE)
	$(MAKE) front-ends INTO=dist/$(RELEASE)
	build=$$(cat infra/template.yaml $(FUNCTIONS:%=$(BINARIES)/spotkeeper-%) | cksum | cut -d ' ' -f 1); \
	sed "s#TriedUri: functions/[a-z]*/#&$$build#" infra/template.yaml > dist/$(RELEASE)/template.yaml
	for page in docs/*.md; do sed -E 's#infra/(examples|schema|kubernetes)#\1#g' $$page > dist/$(RELEASE)/$$page || exit; done
	tar -C dist -czf dist/$(RELEASE).tar.gz $(RELEASE)
	rm -rf dist/$(RELEASE)

# The Terraform modules and the CDK package, as the archive has them.
front-ends: $(CDK_PACKAGES)
	mkdir -p "$(INTO)/cdk"
	cp -R infra/terraform "$(INTO)"
	rm -rf infra/cdk/lib
	npm pack --silent --pack-destination "$(INTO)/cdk" ./infra/cdk

$(CDK_PACKAGES): infra/cdk/package-lock.json
	npm ci --silent --ignore-scripts --prefix infra/cdk

$(PYTHON_TOOLS)/installed: PINS := .ci/tools/lint.txt
$(MOTO)/installed: PINS := .ci/tools/moto.txt
$(BENCH_TOOLS)/installed: PINS := .ci/tools/bench.txt
$(PYTHON_TOOLS)/installed $(MOTO)/installed $(BENCH_TOOLS)/installed:
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $(PINS)
	touch $@

$(NODE_TOOLS)/installed:
	mkdir -p $(@D)
	cp .ci/tools/package.json .ci/tools/package-lock.json $(@D)
	npm ci --silent --ignore-scripts --prefix $(@D)
	touch $@

$(CACHE)/shellcheck/bin/shellcheck:
	@command -v micromamba > /dev/null || { echo "Install shellcheck with your package manager." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CACHE)/shellcheck --channel conda-forge shellcheck

$(AWS_PROVIDER)/installed:
	micromamba create --yes --quiet --no-deps --prefix $(@D) --channel conda-forge terraform-provider-aws=6.46.0
	touch $@
