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
      - run: terragrunt apply -auto-approve
        working-directory: live/prod/platform
      # A failed apply is verified too, so that the pull request hears of it.
      - uses: rollcall/rollcall@main
        if: ${{ !cancelled() }}
        with:
          name: prod-platform
          dir: live/prod/platform
