# Finds drift between merges. Nothing is posted unless the verdict changes.
name: Drift
on:
  schedule:
    - cron: "17 * * * *"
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
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
