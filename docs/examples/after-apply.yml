# A CLI-driven workspace: apply, then verify.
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
      - uses: hashicorp/setup-terraform@v3
      # This closes the gates until the apply has been verified.
      - uses: rollcall/rollcall@main
        with:
          command: record
          apply-result: started
          dir: infra
      - id: apply
        run: terraform init && terraform apply -auto-approve
        working-directory: infra
        env:
          TF_TOKEN_app_terraform_io: ${{ secrets.TFE_APPLY_TOKEN }}
      # The credentials last an hour, so they are fetched after the apply.
      - uses: aws-actions/configure-aws-credentials@v5
        if: ${{ always() }}
        with:
          role-to-assume: ${{ vars.ROLLCALL_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        if: ${{ always() }}
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      # A failed or cancelled apply is verified too, so that it is recorded and the pull request hears of it.
      - uses: rollcall/rollcall@main
        if: ${{ always() }}
        with:
          apply-result: ${{ steps.apply.outcome }}
          dir: infra
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
