# Read "Previewing a pull request" in docs/security.md first. A fork's pull request gets no secrets, so it is left out.
name: Preview
on:
  pull_request:
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository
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
          pull-charts: true
        env:
          TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}
