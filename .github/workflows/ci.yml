name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/rollcall-lab
          key: lab-${{ hashFiles('internal/lab/programs.go', 'tools/go.sum') }}
      # The runner's image has conda, with which the lab installs its programs.
      - run: .ci/run
