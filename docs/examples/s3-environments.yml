# One root with S3 state and a var file for each environment. Give gate.yml one job for each name,
# with the same dir and var-file, or set varFile under environments in .rollcall.yaml for both.
# Each GitHub environment has its own DEPLOY_ROLE_ARN, AWS_REGION and EKS_CLUSTER.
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
    env:
      ENVIRONMENT: ${{ matrix.environment }}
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
          name: ${{ matrix.environment }}
          dir: infra
          var-file: envs/${{ matrix.environment }}.tfvars
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - id: apply
        run: |
          terraform init -backend-config="key=platform/$ENVIRONMENT.tfstate"
          terraform apply -auto-approve -var-file="envs/$ENVIRONMENT.tfvars"
        working-directory: infra
      # A failed or cancelled apply is verified too, so that it is recorded and the pull request hears of it.
      # rollcall finds the state from what `terraform init` recorded.
      - uses: rollcall/rollcall@main
        if: ${{ always() }}
        with:
          apply-result: ${{ steps.apply.outcome }}
          name: ${{ matrix.environment }}
          dir: infra
          var-file: envs/${{ matrix.environment }}.tfvars
