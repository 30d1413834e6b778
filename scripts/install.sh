#!/usr/bin/env bash
# Finds rollcall for the Action and sets the output "binary": the one on PATH, else the release
# for the Action's own ref, else a build of the Action's own source.
set -euo pipefail

found() {
  echo "binary=$1" >>"$GITHUB_OUTPUT"
  exit 0
}

if command -v rollcall >/dev/null; then
  found "$(command -v rollcall)"
fi

case "$RUNNER_OS" in
  macOS) os=darwin exe= ;;
  Windows) os=windows exe=.exe ;;
  *) os=linux exe= ;;
esac
case "$RUNNER_ARCH" in
  ARM64) arch=arm64 ;;
  *) arch=amd64 ;;
esac
dir=$(mktemp -d "$RUNNER_TEMP/rollcall.XXXXXX")
cd "$dir"

archive="rollcall_${os}_${arch}.tar.gz"
release="$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-}/releases/download/${ACTION_REF:-}"
download() { curl --fail --silent --location --retry 3 --connect-timeout 20 --output "$1" "$release/$1"; }

if [[ "${ACTION_REF:-}" =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] && download "$archive"; then
  download checksums.txt || : >checksums.txt
  want=$(awk -v name="$archive" '$2 == name { print $1 }' checksums.txt)
  got=$(if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi)
  if [ "${got%% *}" != "$want" ]; then
    echo "::error::$archive does not have the checksum that the release lists for it."
    exit 2
  fi
  tar -xzf "$archive" "rollcall$exe"
  found "$dir/rollcall$exe"
fi

if ! command -v go >/dev/null; then
  echo "::error::No release of rollcall was found for this ref, and Go is not installed to build it. Use a release tag, or run actions/setup-go first."
  exit 2
fi
echo "Building rollcall from source, which takes a few minutes. A release tag avoids this."
GOTOOLCHAIN="${GOTOOLCHAIN:-auto}" go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -ldflags "-X main.version=${ACTION_REF:-}" -o "$dir/rollcall$exe" ./cmd/rollcall
found "$dir/rollcall$exe"
