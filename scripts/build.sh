#!/usr/bin/env bash
# Builds the Action's own source into $BINARY, unless the cache has put it there.
set -euo pipefail

if [ -x "$BINARY" ]; then
  exit
fi
if ! command -v go >/dev/null; then
  echo "::error::This ref of rollcall has no release, and Go is not installed to build it." \
    "Use a release tag, or run actions/setup-go first."
  exit 2
fi
echo "Building rollcall from source, which takes a few minutes. A release tag avoids this."
# The job's Go settings are for its own code. actions/setup-go, for one, forbids a newer toolchain.
unset GOFLAGS GOOS GOARCH
GOTOOLCHAIN=auto GOWORK=off CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH" build \
  -trimpath -buildvcs=false -ldflags "-s -w -X main.version=${ACTION_REF:-}" -o "$BINARY" ./cmd/rollcall
echo "built=true" >>"$GITHUB_OUTPUT"
