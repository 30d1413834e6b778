# Finds drift between merges. Nothing is posted unless the verdict changes. It needs none of the apply's
# inputs, since it goes by the record that the deploy job has left, and it waits while an apply is under way.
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
        with:
          ref: main # the deployed branch; a schedule itself always runs on the default one
      # Give the job a kubeconfig here, in whatever way your cluster needs.
      - uses: rollcall/rollcall@main
        with:
          dir: infra
          branch: main
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
