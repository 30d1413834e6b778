# Require the status rollcall/gate, not this job. Never check out the pull request here.
name: Gate
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]
  merge_group:
permissions:
  contents: read
  pull-requests: read
  statuses: write
concurrency:
  group: gate-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: rollcall/rollcall@main
        # The status carries the decision, and turns green by itself when the deploy is mended.
        continue-on-error: true
        with:
          command: gate
          dir: infra
          branch: main
