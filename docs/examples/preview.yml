# Read "Previewing a pull request" in docs/security.md first. A fork's pull request gets no secrets, so it is left out.
name: Preview
on:
  pull_request:
    # Settings come from the pull request's base, so name only protected branches.
    branches: [main]
  # A merge queue waits for a required status on its own commit.
  merge_group:
permissions:
  contents: read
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
      - name: Sign in to the cluster
        env:
          KUBECONFIG_DATA: ${{ secrets.ROLLCALL_KUBECONFIG }}
        run: mkdir -p ~/.kube && printenv KUBECONFIG_DATA > ~/.kube/config
      - uses: rollcall/rollcall@main
        with:
          command: preview
          dir: infra
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
