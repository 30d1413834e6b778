version: "2"
run:
  build-tags: [e2e]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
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
    # The layers of docs/internals/architecture.md.
    depguard:
      rules:
        # The lowest layer imports none of the others.
        internal:
          files: ["${config-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/rollcall/rollcall/cmd, desc: internal is the lowest layer}
            - {pkg: github.com/rollcall/rollcall/sources, desc: internal is the lowest layer}
            - {pkg: github.com/rollcall/rollcall/verify, desc: internal is the lowest layer}
            - {pkg: github.com/rollcall/rollcall/reporters, desc: internal is the lowest layer}
        # sources gathers facts.
        sources:
          files: ["${config-path}/sources/**", "!$test"]
          deny:
            - {pkg: github.com/rollcall/rollcall/cmd, desc: sources gives no verdicts and prints nothing}
            - {pkg: github.com/rollcall/rollcall/verify, desc: sources gives no verdicts and prints nothing}
            - {pkg: github.com/rollcall/rollcall/reporters, desc: sources gives no verdicts and prints nothing}
        # verify judges the evidence, and does no I/O.
        verify:
          files: ["${config-path}/verify/**", "!$test"]
          deny:
            - {pkg: github.com/rollcall/rollcall/cmd, desc: verify sees only the evidence}
            - {pkg: github.com/rollcall/rollcall/sources, desc: verify sees only the evidence}
            - {pkg: github.com/rollcall/rollcall/reporters, desc: verify sees only the evidence}
            - {pkg: "os$", desc: verify does no I/O}
            - {pkg: os/exec, desc: verify does no I/O}
            - {pkg: "net$", desc: verify does no I/O}
            - {pkg: net/http, desc: verify does no I/O}
            - {pkg: k8s.io/client-go/rest, desc: verify does no I/O}
            - {pkg: github.com/rollcall/rollcall/internal/httpx, desc: verify does no I/O}
            - {pkg: github.com/rollcall/rollcall/internal/forge, desc: verify does no I/O}
        # reporters print a report.
        reporters:
          files: ["${config-path}/reporters/**", "!$test"]
          deny:
            - {pkg: github.com/rollcall/rollcall/cmd, desc: reporters see only the report}
            - {pkg: github.com/rollcall/rollcall/sources, desc: reporters see only the report}
        # These hold facts and rules. Their callers do the I/O.
        pure:
          files: ["${config-path}/sources/internal/predict/**", "${config-path}/internal/evidence/*.go", "${config-path}/internal/secrecy/**", "${config-path}/internal/helmvalues/**", "!$test"]
          deny:
            - {pkg: "os$", desc: this package does no I/O}
            - {pkg: os/exec, desc: this package does no I/O}
            - {pkg: "net$", desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: k8s.io/client-go/rest, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/internal/httpx, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/internal/forge, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/kube, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/git, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/fetch, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/helm/storage, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/helm/chartrepo, desc: this package does no I/O}
            - {pkg: github.com/rollcall/rollcall/sources/internal/helm/sandbox, desc: this package does no I/O}
        # Only one package speaks GitHub's API.
        github:
          files: ["$all", "!${config-path}/internal/forge/github/**", "!${config-path}/test/**", "!$test"]
          deny:
            - {pkg: github.com/google/go-github, desc: use internal/forge}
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
