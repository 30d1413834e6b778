# The lab finds each program on PATH, or installs it from conda-forge.
program = "$$(go run ./test/cmd/program $(1))"
lab_test = go test -tags e2e -count 1 ./test/e2e
benchmarks = $(or $(RUN),$(if $(CHARTS),Charts,.))

.PHONY: help build demo demo-serve test race e2e lint corpus bench fuzz

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/rollcall
	go build -o bin/rollcall ./cmd/rollcall

demo: ## Watch rollcall catch a recorded incident (needs Go and git)
	@go run ./test/cmd/demo

demo-serve: ## Open the service's page on recordings (needs Go and git)
	@go run ./test/cmd/demo serve

# Much of the time goes to linking, which rare collections speed up. The offline tests run a binary
# that Go's test cache does not track, so they always run.
test: ## Run the tests that need only Go and git
	GOGC=800 go test $$(go list ./... | grep -v /test/offline)
	go test -count 1 -parallel 6 ./test/offline

race: ## Run the unit tests, and several engines at once, under the race detector (needs a C compiler)
	go test -race -count 1 $$(go list ./... | grep -v /test/offline)

e2e: ## Run the scenarios on a real cluster; RUN=regexp picks some, RECORD=1 refreshes the recordings
	RECORD=$(RECORD) $(lab_test) -timeout 60m -parallel 4 -run '$(RUN)'
	cd test/kubelet && go test -tags e2e -count 1 -parallel 24 -run '$(RUN)'
	go test -tags e2e -count 1 ./sources/internal/terraform/tfeval/oracle ./sources/internal/terraform/typed ./sources/internal/terraform/modules \
		./verify/internal/apiserver -timeout 30m -run '$(RUN)'

# Each checkout has its own lint cache. A shared one returns findings under another checkout's
# paths, which the exclusions in .golangci.yml do not match.
lint: ## Run go vet and golangci-lint on source and tests, and actionlint on the workflows
	go vet -tags e2e ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' $(call program,golangci-lint) run
	$(call program,actionlint) .github/workflows/*.yml docs/examples/*.yml

corpus: ## Install every chart in CHARTS=DIR, expect no alarm, then expect hand edits to be found; RUN=PreviewCorpus tries previews
	@test -d '$(CHARTS)' || { echo 'usage: make corpus CHARTS=DIR' >&2; exit 2; }
	CHARTS='$(abspath $(CHARTS))' $(lab_test) -timeout 60m -v -run '$(or $(RUN),^TestCorpus$$)'

bench: ## Measure time, requests and memory; RUN=regexp picks some, CHARTS=DIR times those charts
	CHARTS='$(abspath $(CHARTS))' $(lab_test) -timeout 60m -run '^$$' -bench '$(benchmarks)' -benchtime 5x
	go test ./cmd/rollcall ./test/offline -run '^$$' -bench '$(benchmarks)' -benchtime 1x
	go test ./sources/internal/helm/... ./sources/internal/predict -run '^$$' -bench '$(benchmarks)' -benchtime 5x

fuzz: ## Fuzz each parser for FUZZTIME (default 20s)
	@grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file target; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(or $(FUZZTIME),20s) || exit; \
	done
