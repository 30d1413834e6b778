# One Terragrunt unit. rollcall finds its source, its state and its dependencies' outputs by itself.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
  pull-requests: write
  statuses: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: gruntwork-io/terragrunt-action@v3
        with:
          tg_version: 1.0.6
          tofu_version: 1.11.5
      # This closes the gates until the apply has been verified.
      - uses: rollcall/rollcall@main
        with:
          command: record
          apply-result: started
          name: prod-platform
          dir: live/prod/platform
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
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
