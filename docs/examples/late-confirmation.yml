# For a run that was confirmed after the first verification timed out.
name: Verify a run
on:
  workflow_dispatch:
    inputs:
      run:
        description: The run's ID, such as run-CZcmD7eagjhyX0vN
        required: true
      commit:
        description: The full SHA of the run's commit, or of the newest later one that changed no watched file and is pending too
        required: true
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
        with:
          ref: ${{ inputs.commit }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.ROLLCALL_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - uses: rollcall/rollcall@main
        with:
          dir: infra
          run: ${{ inputs.run }}
          # Without this, the run would be judged against the tip of the branch.
          commit: ${{ inputs.commit }}
          timeout: 30m
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
