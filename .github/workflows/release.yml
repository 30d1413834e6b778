# Publishes the binaries, the images and the chart, for each version's tag and for each commit of main.
name: Release
on:
  push:
    branches: [main]
    tags: ["v*.*.*"]
permissions:
  contents: read
concurrency: release-${{ github.ref }}
env:
  # A commit of main gets a version that sorts before every release.
  VERSION: ${{ github.ref_type == 'tag' && github.ref_name || format('v0.0.0-edge.{0}', github.run_number) }}
jobs:
  binaries:
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make test
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          args: release --clean ${{ github.ref_type == 'branch' && '--snapshot' || '' }}
        env:
          GORELEASER_CURRENT_TAG: ${{ env.VERSION }}
      - if: github.ref_type == 'branch'
        run: scripts/publish-edge.sh
      - name: Move the major version's tag, so that @v1 finds this release
        if: ${{ github.ref_type == 'tag' && !contains(github.ref_name, '-') }}
        run: git push --force origin "HEAD:refs/tags/${GITHUB_REF_NAME%%.*}"

  images:
    needs: binaries
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      # Helm reads Docker's login too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          for target in default ci; do
            suffix=${target/default/}
            suffix=${suffix:+-$suffix}
            tags=(--tag "$image:$VERSION$suffix")
            if [ "$GITHUB_REF_TYPE" = branch ]; then
              tags+=(--tag "$image:edge$suffix")
            fi
            docker buildx build --push --platform linux/amd64,linux/arm64 --target "$target" --build-arg VERSION \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${tags[@]}" .
          done
      - name: Push the chart
        run: |
          helm package charts/rollcall --version "${VERSION#v}" --app-version "$VERSION" --destination dist
          helm push dist/rollcall-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
