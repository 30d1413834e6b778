# A VCS workspace: HCP Terraform starts the run, and rollcall waits for it.
name: Verify
on:
  push:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
  statuses: write
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # Give the job a kubeconfig here, in whatever way your cluster needs.
      - uses: rollcall/rollcall@main
        with:
          dir: infra
          timeout: 30m
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
