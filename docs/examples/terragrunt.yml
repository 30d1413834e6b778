# One Terragrunt unit. With a local source and no dependencies, rollcall needs only the state, and
# the plan can be left out.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency: deploy
defaults:
  run:
    working-directory: live/prod/platform
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # Install Terragrunt and OpenTofu, and give the job credentials and a kubeconfig, here.
      - run: |
          terragrunt plan -out "$RUNNER_TEMP/tfplan"
          terragrunt --log-level error show -json "$RUNNER_TEMP/tfplan" > "$RUNNER_TEMP/plan.json"
          terragrunt apply "$RUNNER_TEMP/tfplan"
      # A failed apply is verified too, so that the pull request hears of it.
      - run: terragrunt --log-level error state pull > "$RUNNER_TEMP/state.json"
        if: ${{ !cancelled() }}
      - uses: rollcall/rollcall@main
        if: ${{ !cancelled() }}
        with:
          name: prod-platform
          dir: live/prod/platform
          state: ${{ runner.temp }}/state.json
          plan: ${{ runner.temp }}/plan.json
