# One Terragrunt unit. rollcall finds its source, its state and its dependencies' outputs by itself.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # Install Terragrunt and OpenTofu, and give the job credentials and a kubeconfig, here.
      # This closes the gates until the apply has been verified.
      - uses: rollcall/rollcall@main
        with:
          command: record
          apply-result: started
          name: prod-platform
          dir: live/prod/platform
      - id: apply
        run: terragrunt apply -auto-approve
        working-directory: live/prod/platform
      # A failed or cancelled apply is verified too, so that it is recorded and the pull request hears of it.
      - uses: rollcall/rollcall@main
        if: ${{ always() }}
        with:
          apply-result: ${{ steps.apply.outcome }}
          name: prod-platform
          dir: live/prod/platform
