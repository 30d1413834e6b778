# Read "Previewing a pull request" in docs/security.md first. A fork's pull request gets no secrets, so it is left out.
# For Dependabot's updates of modules and providers, make TFE_READ_TOKEN a Dependabot secret too.
name: Preview
on:
  pull_request:
    # Settings come from the pull request's base, so name only protected branches.
    branches: [main]
  # A merge queue waits for a required status on its own commit.
  merge_group:
permissions:
  contents: read
  id-token: write
  pull-requests: write
  statuses: write
concurrency:
  group: preview-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true
jobs:
  preview:
    if: github.event_name == 'merge_group' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      # No checkout is needed: rollcall fetches the branch and the pull request itself.
      # A pull request that the root does not use passes even if the sign-in fails.
      - uses: aws-actions/configure-aws-credentials@v5
        continue-on-error: true
        with:
          role-to-assume: ${{ vars.ROLLCALL_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
        continue-on-error: true
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - uses: rollcall/rollcall@main
        with:
          command: preview
          dir: infra
          workspace: acme/platform
          branch: main
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
