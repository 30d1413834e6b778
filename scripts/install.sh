#!/usr/bin/env bash
# Finds rollcall for the Action and sets the output "binary": the one on PATH, else the one that was published
# for the Action's own commit. With neither, it also sets "cache-key", and build.sh has to make the binary.
set -euo pipefail

upstream=rollcall/rollcall
ref=${ACTION_REF:-}
release_tag='^v[0-9]+\.[0-9]+\.[0-9]+'

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

if command -v sha256sum >/dev/null; then
  sha256=(sha256sum)
else
  sha256=(shasum -a 256)
fi

if command -v rollcall >/dev/null; then
  output binary "$(command -v rollcall)"
  exit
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

# Enterprise Server copies an action's code and not its releases. Any other repository is looked for
# only on the job's own server, since on github.com its name may be a stranger's.
if [ -n "${ROLLCALL_RELEASE_REPOSITORY:-}" ]; then
  repository=$ROLLCALL_RELEASE_REPOSITORY
elif [ "${ACTION_REPOSITORY:-}" = "$upstream" ]; then
  repository=https://github.com/$upstream
else
  repository=$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-}
fi

# Prints the commit of the ref, which may be a tag, a branch or a SHA, and then each release tag on that commit.
resolve() {
  GIT_TERMINAL_PROMPT=0 git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=20 ls-remote --heads --tags "$repository.git" |
    RELEASE_TAG=$release_tag awk -v ref="$ref" '
      # An annotated tag has a second line, with its commit.
      { name = $2; sub(/\^\{\}$/, "", name); commits[name] = $1 }
      END {
        wanted = ref
        if (("refs/heads/" ref) in commits) wanted = commits["refs/heads/" ref]
        if (("refs/tags/" ref) in commits) wanted = commits["refs/tags/" ref]
        print wanted
        for (name in commits) {
          tag = name
          if (sub(/^refs\/tags\//, "", tag) && tag ~ ENVIRON["RELEASE_TAG"] && commits[name] "" == wanted "") print tag
        }
      }'
}

# Takes the binary from the files of a release that start with a prefix, and ends the script if that has one.
install_from() {
  local release=$repository/releases/download/$1 archive="rollcall_${os}_${arch}.tar.gz" file want got
  for file in "$archive" checksums.txt; do
    curl --fail --silent --location --retry 3 --connect-timeout 20 --output "$file" "$release$file" || return 0
  done
  want=$(awk -v name="$archive" '$2 == name { print $1 }' checksums.txt)
  got=$("${sha256[@]}" "$archive")
  if [ "${got%% *}" != "$want" ]; then
    echo "::error::$archive does not have the checksum that the release lists for it."
    exit 2
  fi
  tar -xzf "$archive" "rollcall$exe"
  output binary "$PWD/rollcall$exe"
  exit
}

cd "$(mktemp -d "$RUNNER_TEMP/rollcall.XXXXXX")"
if [[ $ref =~ $release_tag ]]; then
  install_from "$ref/"
elif [ -n "$ref" ]; then
  resolved=$(resolve) || resolved=$ref
  tag=$(tail -n +2 <<<"$resolved" | sort | head -n 1)
  if [ -n "$tag" ]; then
    install_from "$tag/"
  fi
  # The release edge has the recent commits of main. publish-edge.sh names its files.
  install_from "edge/$(head -n 1 <<<"$resolved")_"
fi

# The key is of the files, because a branch moves and the runner does not say which commit it fetched.
cd "$GITHUB_ACTION_PATH"
digest=$({
  echo "$ref"
  find . -name .git -prune -o -type f -exec "${sha256[@]}" {} + | LC_ALL=C sort
} | "${sha256[@]}")
key="rollcall-$os-$arch-${digest%% *}"
output cache-key "$key"
if ! command -v go >/dev/null; then
  output lacks-go true
  output go-version "$(awk '$1 == "go" { print $2 }' go.mod)"
fi
output ref "$ref" # after a nested action, github.action_ref may be that action's
output binary "$RUNNER_TEMP/$key/rollcall$exe"
