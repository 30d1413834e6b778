version: 2
project_name: rollcall
builds:
  - main: ./cmd/rollcall
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
# scripts/install.sh relies on these names.
archives:
  - formats: [tar.gz]
    name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    files: [README.md]
checksum:
  name_template: checksums.txt
release:
  prerelease: auto
snapshot:
  version_template: "{{ .Version }}+{{ .ShortCommit }}"
git:
  ignore_tags: [edge]
