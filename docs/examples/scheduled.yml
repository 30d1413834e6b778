# Finds drift between merges. Nothing is posted unless the verdict changes. It needs none of the apply's
# inputs, since it goes by the record that the deploy job has left, and it waits while an apply is under way.
# With another backend than HCP Terraform, leave out workspace and TFE_TOKEN.
name: Drift
on:
  schedule:
    - cron: "17 * * * *"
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
          ref: main # the deployed branch; a schedule itself always runs on the default one
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.ROLLCALL_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - uses: rollcall/rollcall@main
        if: ${{ !cancelled() }}
        with:
          dir: infra
          workspace: acme/platform
          branch: main
          timeout: 30m # a deploy that is under way may take this long
          notify-url: ${{ secrets.ROLLCALL_NOTIFY_URL }} # optional: a Slack webhook, told when it breaks and when it clears
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
