# Tools are installed under .tools, or under WHORL_TOOLS if that is set.
export WHORL_TOOLS := $(abspath $(or $(WHORL_TOOLS),.tools))

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
LINT_VERSION := v2.15.0
LINT := $(WHORL_TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
AZURITE := $(WHORL_TOOLS)/azurite
NODE_LINT := $(WHORL_TOOLS)/lint
PYTHON_LINT := $(WHORL_TOOLS)/python
PYTHON_PACKAGES := python=3.12 ruff=0.16.9 mypy=1.20.0 numpy=2.5.4 pandas=3.0.6 pyarrow=25.0.0
TSC := $(NODE_LINT)/node_modules/.bin/tsc

.PHONY: build test lint dist azurite install-azurite install-servers install-lint install-golangci

build:
	go build -o bin/ ./cmd/whorl

# Tests start their own Azurite, PostgreSQL and S3 server on free ports. TESTFLAGS goes to go test.
# They skip go vet, which make lint runs, and three packages run at once, since many tests wait for servers.
# They build without cgo, as releases and the tutorial do, so that each package is compiled once.
test test-mutant: export CGO_ENABLED := 0
test: install-azurite install-servers install-python
	go test -vet=off -p 3 $(TESTFLAGS) ./...
	go -C integration test -vet=off -p 3 $(TESTFLAGS) ./...

# The race detector on the engine's packages, on a few simulated histories, and on real workers. It needs a C compiler.
# The scheduler is left out, since it starts no goroutine and its tests are slow under the detector.
.PHONY: test-race test-mutant
test-race: install-azurite
	go test -race $(TESTFLAGS) $$(go list ./worker/... ./runtime/... ./cache/... ./taskqueue/... | grep -Ev '/(policy|sched)$$')
	go -C integration test -race $(TESTFLAGS) ./sim -run 'TestChaos$$' -seeds 20
	go -C integration test -race $(TESTFLAGS) ./engine -run 'TestPeersAnswers|TestPoison'

# Breaks the protocol in the ways whose names match MUTANT, and checks that the chaos test notices. MUTANT=. takes all.
MUTANT ?= unconditional
test-mutant:
	go -C integration test $(TESTFLAGS) ./sim -v -run 'TestMutants/$(MUTANT)' -mutants

# The arm64 kernels, on another CPU. It needs qemu-aarch64, which Debian has in qemu-user.
.PHONY: test-arm64
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64 $(TESTFLAGS) ./jobs/kmeans/internal/kernel ./internal/shuffle

lint: install-golangci install-lint lint-python
	"$(TSC)" -p internal/ui
	"$(LINT)" run ./...
	cd integration && "$(LINT)" run ./...

.PHONY: lint-python install-python
lint-python: install-python
	cd integration/bench/peers && "$(PYTHON_LINT)/bin/ruff" check --no-cache . && \
		"$(PYTHON_LINT)/bin/mypy" --cache-dir "$(PYTHON_LINT)/mypy-cache" src
	"$(PYTHON_LINT)/bin/ruff" check --no-cache --config jobs/python/pyproject.toml jobs/python examples/python
	"$(PYTHON_LINT)/bin/mypy" --cache-dir "$(PYTHON_LINT)/mypy-cache" --config-file jobs/python/pyproject.toml jobs/python examples/python

# Static binaries and their checksums, in dist/. PLATFORMS narrows them.
dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		go build -buildvcs=auto -trimpath -ldflags='-s -w' -o "dist/whorl-$$GOOS-$$GOARCH$$(go env GOEXE)" ./cmd/whorl || exit; \
	done
	$(CHECKSUMS)

CHECKSUMS = cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) whorl-* > SHA256SUMS

# What a release holds: those binaries, and for each an archive that needs no checkout beside it.
.PHONY: release
release: dist
	for platform in $(PLATFORMS); do \
		name=whorl-$${platform%/*}-$${platform#*/} exe=$$(GOOS=$${platform%/*} go env GOEXE); \
		mkdir dist/whorl && cp "dist/$$name$$exe" "dist/whorl/whorl$$exe" && \
		cp -R LICENSE README.md CHANGELOG.md docs deploy examples/kmeans/sample.csv dist/whorl && \
		tar -czf "dist/$$name.tar.gz" -C dist whorl && rm -r dist/whorl || exit; \
	done
	$(CHECKSUMS)

# Azurite for development, on its standard ports: --storage UseDevelopmentStorage=true.
# It keeps nothing when it ends.
azurite: install-azurite
	cd "$(AZURITE)" && node node_modules/azurite/dist/src/azurite.js --inMemoryPersistence --disableTelemetry --silent

# The lock file is compared by content, since every checkout gives it a new date.
install-azurite install-lint: install-%:
	@cmp -s tools/$*/package-lock.json "$(WHORL_TOOLS)/$*/installed" || { \
		echo "Installing tools/$* in $(WHORL_TOOLS)" && mkdir -p "$(WHORL_TOOLS)/$*" && \
		cp tools/$*/package.json tools/$*/package-lock.json "$(WHORL_TOOLS)/$*" && cd "$(WHORL_TOOLS)/$*" && \
		npm ci --ignore-scripts --no-audit --no-fund --loglevel=error && cp package-lock.json installed; }

install-python:
	@$(call conda-install,$(PYTHON_LINT),$(PYTHON_PACKAGES))

# $(call conda-install,FOLDER,PACKAGES) installs from conda-forge, unless the folder has those packages.
conda-install = grep -qsx '$(2)' "$(1)/installed" || { \
	echo "Installing $(2) in $(1)" && rm -rf "$(1)" && \
	micromamba create --quiet --yes --prefix "$(1)" --channel conda-forge $(2) && \
	echo '$(2)' > "$(1)/installed"; }

# PostgreSQL, and SeaweedFS as an S3 server.
install-servers:
	@$(call conda-install,$(WHORL_TOOLS)/servers,postgresql=18.6 seaweedfs=4.18)

install-golangci: $(LINT)

$(LINT):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

include deploy/check.mk

# Benchmarks; docs/performance.md gives the method. ROWS is a regular expression over the rows' ids,
# and BENCHFLAGS goes to integration/bench.
.PHONY: bench bench-breadth bench-compare bench-docs
ROUNDS ?= 3
BENCH = go -C integration build -o ../bin/ ./bench && bin/bench --rows '$(ROWS)' --rounds $(ROUNDS) $(BENCHFLAGS)

bench: install-azurite install-servers
	$(BENCH) run

bench-breadth: install-azurite
	$(BENCH) run --breadth

# Whorl's side of the rows, in turn with the same programs from the commit AGAINST.
bench-compare: install-azurite install-servers
	$(BENCH) compare --against '$(AGAINST)'

bench-docs:
	$(BENCH) docs
