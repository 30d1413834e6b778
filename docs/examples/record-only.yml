# For a job that applies and cannot reach the cluster. `rollcall serve` or another job verifies, by this record.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
  pull-requests: read
  statuses: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # This closes the gates until the apply has been verified.
      - uses: rollcall/rollcall@main
        with:
          command: record
          apply-result: started
          name: prod
          dir: infra
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - id: apply
        run: terraform init && terraform apply -auto-approve
        working-directory: infra
      - uses: rollcall/rollcall@main
        if: ${{ always() }}
        with:
          command: record
          apply-result: ${{ steps.apply.outcome }}
          name: prod
          dir: infra
