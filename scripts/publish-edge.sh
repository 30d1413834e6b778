#!/usr/bin/env bash
# Adds the archives in dist/ to the pre-release "edge", each under the commit's SHA, where install.sh looks for them.
# It then deletes those of all but the newest commits.
set -euo pipefail

kept=50

commit=$(git rev-parse HEAD)
gh release view edge >/dev/null 2>&1 ||
  gh release create edge --prerelease --latest=false --target "$commit" --title "Recent commits of main" \
    --notes "The Action takes its binary from here when its ref has no version. Each file starts with the SHA that it was built from."

staged=$(mktemp -d)
for file in dist/*.tar.gz dist/checksums.txt; do
  cp "$file" "$staged/${commit}_${file#dist/}"
done
# Without its checksums no archive is used, so they go last.
gh release upload edge --clobber "$staged"/*.tar.gz
gh release upload edge --clobber "$staged"/*.txt

# An earlier run that is repeated must not delete what later ones have published.
old=$(git rev-list --first-parent --skip "$kept" HEAD)
gh release view edge --json assets --jq '.assets[].name' | while read -r name; do
  if grep -qxF "${name%%_*}" <<<"$old"; then
    gh release delete-asset edge "$name" --yes
  fi
done
