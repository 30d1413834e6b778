# A VCS workspace: HCP Terraform starts the run, and rollcall waits for it.
name: Verify
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
  pull-requests: write
  statuses: write
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.ROLLCALL_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - uses: rollcall/rollcall@main
        # If the sign-in has failed, the pull request should hear of it.
        if: ${{ !cancelled() }}
        with:
          dir: infra
          workspace: acme/platform
          timeout: 30m
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
