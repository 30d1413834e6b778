#!/usr/bin/env bash
# Builds the Action's own source into $BINARY, unless the cache has put it there.
set -euo pipefail

if [ -x "$BINARY" ]; then
  exit
fi
echo "Building rollcall from source, which takes a few minutes. No binary has been published for this commit."
# The job's Go settings are for its own code. actions/setup-go, for one, forbids a newer toolchain.
unset GOFLAGS GOOS GOARCH
GOTOOLCHAIN=auto GOWORK=off CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH" build \
  -trimpath -buildvcs=false -ldflags "-s -w -X main.version=${ACTION_REF:-}" -o "$BINARY" ./cmd/rollcall
echo "built=true" >>"$GITHUB_OUTPUT"
