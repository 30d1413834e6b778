# One job for each target that .rollcall.yaml lists. The jobs share one comment and one gate.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
  pull-requests: write
  statuses: write
jobs:
  deploy:
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, prod]
    environment: ${{ matrix.environment }}
    concurrency: deploy-${{ matrix.environment }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: hashicorp/setup-terraform@v3
      - uses: rollcall/rollcall@main
        with:
          command: record
          apply-result: started
          name: ${{ matrix.environment }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - id: apply
        run: |
          aws eks update-kubeconfig --name "$CLUSTER" --alias "$TARGET"
          terraform -chdir="roots/$TARGET" init
          terraform -chdir="roots/$TARGET" apply -auto-approve
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
          TARGET: ${{ matrix.environment }}
      - uses: rollcall/rollcall@main
        if: ${{ always() }}
        with:
          apply-result: ${{ steps.apply.outcome }}
          name: ${{ matrix.environment }}
