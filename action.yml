name: rollcall
description: Prove that a merged change reached the pods, and block merges on a stale deploy.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: "verify, to check a deployment; record, to say how its apply ended; preview, to say what a pull request's apply will do; or gate, to decide whether a pull request may merge."
    default: verify
  token:
    description: "The token for GitHub's API and for fetching this repository."
    default: ${{ github.token }}
  workspace:
    description: "The HCP Terraform workspace, as ORG/NAME. Default: the cloud or remote block in dir."
  tfc-address:
    description: "The URL of HCP Terraform or Terraform Enterprise."
  run:
    description: "Wait for and judge the run with this ID."
  state:
    description: "A file of raw state or of `terraform show -json` output, `s3://BUCKET/KEY` or an https URL. Default: the root's backend."
  terraform-workspace:
    description: "The Terraform CLI workspace. Default: TF_WORKSPACE, else the selected one."
  backend-config:
    description: "What `terraform init` is given with -backend-config: files relative to dir, or KEY=VALUE, one to a line."
  plan:
    description: "A file of `terraform show -json` output for a plan of the commit, to use instead of rollcall's own evaluation."
  apply-result:
    description: "The outcome of this job's apply step: success, failure, cancelled or skipped. For record, also started."
  job-status:
    description: "The status of this job so far. If it is not success, a pass needs an apply-result of success."
    default: ${{ job.status }}
  var-file:
    description: "The var files that Terraform was given, relative to dir, one to a line."
  var:
    description: "The variables that Terraform was given, as NAME=VALUE, one to a line."
  commit:
    description: "The SHA or tag that should be deployed. Default: the event's."
  pr:
    description: "The number of the pull request. Default: the event's."
  dir:
    description: "The Terraform root. Default: the workspace's working directory, else the repository's root."
  repo:
    description: "The git remote, as a name, a URL or a path. Default: origin, else this repository."
  branch:
    description: "The deployed branch. Default: the workspace's, else the remote's."
  kubeconfig:
    description: "The kubeconfig file. Default: the one that kubectl uses."
  context:
    description: "The kube context."
  release:
    description: "Check only these releases, as NS/NAME globs, one to a line. Needs a name."
  expect-rollout:
    description: "Fail unless the pods of these releases were replaced since the commit landed. NS/NAME, one to a line."
  pull-charts:
    description: "false to download no repository or OCI chart, and use Helm's copy of each. Default: true."
  fetch-modules:
    description: "false to download no remote module, and use only those that `terraform init` installed. Default: true."
  trusted-hosts:
    description: "Private hosts that a preview may read state, modules and charts from, with the job's credentials, one to a line."
  cache-dir:
    description: "The directory that keeps modules, charts and indexes between runs. Default: rollcall in the user's cache."
  timeout:
    description: "How long to wait while anything is pending. 0 reads once. Default: 5m."
  apply-grace:
    description: "How long after its merge a commit that is not applied yet counts as pending, for a job that does not apply it."
  settle:
    description: "How long new pods must stay up without a restart, or longer if a liveness probe takes longer to fail. Default: 30s."
  aws:
    description: "true to also read add-ons and node groups from the EKS API."
  rancher-kubeconfig:
    description: "The kubeconfig file of Rancher's management cluster."
  rancher-context:
    description: "The kube context of Rancher's management cluster."
  rancher-cluster:
    description: "The cluster's display name or id in Rancher. Default: from state."
  node-grace:
    description: "How long nodes and machines may stay unready or changing before that counts as a failure. Default: 15m."
  github:
    description: "false to post no comment and no status. Default: true."
  name:
    description: "The environment's name, in comments, statuses and labels."
  notify-url:
    description: "For verify: the URL of a webhook, such as Slack's, that is told of each change of verdict. Take it from a secret."
  report-only:
    description: "true to report everything, succeed, and post no failing status."
  format:
    description: "The format of the report in the log: text, json, markdown or junit. Default: text."
  output:
    description: "Further copies of the report, as FORMAT=FILE, one to a line."
  config:
    description: "The configuration file. Default: .rollcall.yaml in dir."
  strict:
    description: "true to fail on warnings."
  hide-values:
    description: "true to show which fields differ, but never their values. The default is true in a public repository."
  verbose:
    description: "true to show exemptions, whole values and progress."
  ca-file:
    description: "A file of more certificate authorities to trust for HCP Terraform, state backends, git, modules, charts and GitHub."
  request-timeout:
    description: "How long to wait for a server that sends nothing. Default: 30s."

outputs:
  verdict:
    description: "pass, warn, fail, unknown or pending."
    value: ${{ steps.rollcall.outputs.verdict }}
  commit:
    description: "The commit that was verified, or the head that the gate decided on."
    value: ${{ steps.rollcall.outputs.commit }}
  report:
    description: "The path of the report in JSON."
    value: ${{ steps.rollcall.outputs.report }}
  posted:
    description: "For the gate: true if the status holds the decision, whether that is open or closed. After a push or a schedule, true if no gate was left wrongly open."
    value: ${{ steps.rollcall.outputs.posted }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/scripts/install.sh"

    # A commit with no published binary is built once. The cache only saves time, so its errors are ignored.
    - id: restore
      if: steps.install.outputs.cache-key != ''
      continue-on-error: true
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.install.outputs.cache-key }}
        path: ${{ steps.install.outputs.binary }}
    - if: steps.install.outputs.lacks-go == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/setup-go@44694675825211faa026b3c33043df3e48a5fa00 # v6.0.0
      with:
        go-version: ${{ steps.install.outputs.go-version }}
        cache: false
    - id: build
      if: steps.install.outputs.cache-key != ''
      shell: bash
      env:
        ACTION_REF: ${{ steps.install.outputs.ref }}
        BINARY: ${{ steps.install.outputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/scripts/build.sh"
    - if: steps.build.outputs.built == 'true'
      continue-on-error: true
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.install.outputs.cache-key }}
        path: ${{ steps.install.outputs.binary }}

    # Inputs travel as variables, so that no input is ever read by the shell.
    - id: rollcall
      shell: bash
      env:
        BINARY: ${{ steps.install.outputs.binary }}
        COMMAND: ${{ inputs.command }}
        GITHUB_TOKEN: ${{ inputs.token }}
        ROLLCALL_WORKSPACE: ${{ inputs.workspace || env.ROLLCALL_WORKSPACE }}
        ROLLCALL_TFC_ADDRESS: ${{ inputs.tfc-address || env.ROLLCALL_TFC_ADDRESS }}
        ROLLCALL_RUN: ${{ inputs.run || env.ROLLCALL_RUN }}
        ROLLCALL_STATE: ${{ inputs.state || env.ROLLCALL_STATE }}
        ROLLCALL_TERRAFORM_WORKSPACE: ${{ inputs.terraform-workspace || env.ROLLCALL_TERRAFORM_WORKSPACE }}
        ROLLCALL_BACKEND_CONFIG: ${{ inputs.backend-config || env.ROLLCALL_BACKEND_CONFIG }}
        ROLLCALL_PLAN: ${{ inputs.plan || env.ROLLCALL_PLAN }}
        ROLLCALL_APPLY_RESULT: ${{ inputs.apply-result || env.ROLLCALL_APPLY_RESULT }}
        ROLLCALL_JOB_STATUS: ${{ inputs.job-status }}
        ROLLCALL_VAR_FILE: ${{ inputs.var-file || env.ROLLCALL_VAR_FILE }}
        ROLLCALL_VAR: ${{ inputs.var || env.ROLLCALL_VAR }}
        ROLLCALL_COMMIT: ${{ inputs.commit || env.ROLLCALL_COMMIT }}
        ROLLCALL_PR: ${{ inputs.pr || env.ROLLCALL_PR }}
        ROLLCALL_DIR: ${{ inputs.dir || env.ROLLCALL_DIR }}
        ROLLCALL_REPO: ${{ inputs.repo || env.ROLLCALL_REPO }}
        ROLLCALL_BRANCH: ${{ inputs.branch || env.ROLLCALL_BRANCH }}
        ROLLCALL_KUBECONFIG: ${{ inputs.kubeconfig || env.ROLLCALL_KUBECONFIG }}
        ROLLCALL_CONTEXT: ${{ inputs.context || env.ROLLCALL_CONTEXT }}
        ROLLCALL_RELEASE: ${{ inputs.release || env.ROLLCALL_RELEASE }}
        ROLLCALL_EXPECT_ROLLOUT: ${{ inputs.expect-rollout || env.ROLLCALL_EXPECT_ROLLOUT }}
        ROLLCALL_PULL_CHARTS: ${{ inputs.pull-charts || env.ROLLCALL_PULL_CHARTS }}
        ROLLCALL_FETCH_MODULES: ${{ inputs.fetch-modules || env.ROLLCALL_FETCH_MODULES }}
        ROLLCALL_TRUSTED_HOSTS: ${{ inputs.trusted-hosts || env.ROLLCALL_TRUSTED_HOSTS }}
        ROLLCALL_CACHE_DIR: ${{ inputs.cache-dir || env.ROLLCALL_CACHE_DIR }}
        ROLLCALL_TIMEOUT: ${{ inputs.timeout || env.ROLLCALL_TIMEOUT }}
        ROLLCALL_APPLY_GRACE: ${{ inputs.apply-grace || env.ROLLCALL_APPLY_GRACE }}
        ROLLCALL_SETTLE: ${{ inputs.settle || env.ROLLCALL_SETTLE }}
        ROLLCALL_AWS: ${{ inputs.aws || env.ROLLCALL_AWS }}
        ROLLCALL_RANCHER_KUBECONFIG: ${{ inputs.rancher-kubeconfig || env.ROLLCALL_RANCHER_KUBECONFIG }}
        ROLLCALL_RANCHER_CONTEXT: ${{ inputs.rancher-context || env.ROLLCALL_RANCHER_CONTEXT }}
        ROLLCALL_RANCHER_CLUSTER: ${{ inputs.rancher-cluster || env.ROLLCALL_RANCHER_CLUSTER }}
        ROLLCALL_NODE_GRACE: ${{ inputs.node-grace || env.ROLLCALL_NODE_GRACE }}
        ROLLCALL_GITHUB: ${{ inputs.github || env.ROLLCALL_GITHUB || 'true' }}
        ROLLCALL_NAME: ${{ inputs.name || env.ROLLCALL_NAME }}
        ROLLCALL_NOTIFY_URL: ${{ inputs.notify-url || env.ROLLCALL_NOTIFY_URL }}
        ROLLCALL_REPORT_ONLY: ${{ inputs.report-only || env.ROLLCALL_REPORT_ONLY }}
        ROLLCALL_FORMAT: ${{ inputs.format || env.ROLLCALL_FORMAT }}
        ROLLCALL_OUTPUT: ${{ inputs.output || env.ROLLCALL_OUTPUT }}
        ROLLCALL_CONFIG: ${{ inputs.config || env.ROLLCALL_CONFIG }}
        ROLLCALL_STRICT: ${{ inputs.strict || env.ROLLCALL_STRICT }}
        ROLLCALL_HIDE_VALUES: ${{ inputs.hide-values || env.ROLLCALL_HIDE_VALUES }}
        ROLLCALL_VERBOSE: ${{ inputs.verbose || env.ROLLCALL_VERBOSE }}
        ROLLCALL_CA_FILE: ${{ inputs.ca-file || env.ROLLCALL_CA_FILE }}
        ROLLCALL_REQUEST_TIMEOUT: ${{ inputs.request-timeout || env.ROLLCALL_REQUEST_TIMEOUT }}
      run: |
        case "$COMMAND" in
          verify | record | preview | gate) exec "$BINARY" "$COMMAND" ;; # exec, so that a cancellation reaches it
          *) echo "::error::The input command must be verify, record, preview or gate." && exit 2 ;;
        esac
