# Require the status rollcall/gate, not this job. Never check out the pull request here.
name: Gate
on:
  # A public repository must allow this event in its Actions policy, or use pull_request in its place.
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]
  merge_group:
  # A merge closes the other gates at once, whether or not its deploy job ever runs.
  push:
    branches: [main]
  # This catches a merge that started no workflow, and a grace that has run out.
  schedule:
    - cron: "*/30 * * * *"
  # For a pull request whose own events cannot post a status.
  workflow_dispatch:
    inputs:
      pr:
        description: The pull request's number, or nothing for all of them
        required: false
permissions:
  contents: read
  pull-requests: read
  statuses: write
concurrency:
  group: gate-${{ github.event.pull_request.number || inputs.pr || github.ref }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - id: gate
        uses: rollcall/rollcall@main
        # A closed gate is no failure of this job: the status carries it, and opens by itself.
        continue-on-error: true
        with:
          command: gate
          dir: infra
          branch: main
          pr: ${{ inputs.pr }}
      - if: steps.gate.outputs.posted != 'true'
        run: echo "::error::rollcall did not post the gate's status. The step above says why." && exit 1
