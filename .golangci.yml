version: "2"
run:
  build-tags: [e2e]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv|Environ|UserHomeDir)$
          msg: take an env.Vars, so that verifications in one process can differ
  exclusions:
    rules:
      - path: ^cmd/rollcall/main\.go$|^test/|^cmd/enginetest/|_test\.go$
        linters: [forbidigo]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
