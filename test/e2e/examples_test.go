//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// otherActions play those that the examples use, by the command that each runs. No action is fetched.
var otherActions = map[string]string{
	"actions/checkout@v5":                      `git init -q && git fetch -q --depth 1 "file://$LAB_ORIGIN" "${REF:-main}" && git checkout -qf FETCH_HEAD`,
	"hashicorp/setup-terraform@v3":             "true",
	"gruntwork-io/terragrunt-action@v3":        "true",
	"aws-actions/configure-aws-credentials@v5": `test -n "$ROLE" && printf 'AWS_ACCESS_KEY_ID=lab\nAWS_SECRET_ACCESS_KEY=lab\nAWS_REGION=%s\n' "$REGION" >>"$GITHUB_ENV"`,
}

const otherAction = `inputs: {ref: {}, role-to-assume: {}, aws-region: {}, terraform_wrapper: {}, tg_version: {}, tofu_version: {}}
runs:
  using: composite
  steps:
    - shell: bash
      env: {REF: "${{ inputs.ref }}", ROLE: "${{ inputs.role-to-assume }}", REGION: "${{ inputs.aws-region }}"}
      run: %q
`

func readProjectFile(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(lab.Root(), name))
	lab.Must(t, err)
	return string(data)
}

// example runs one of the documented workflows.
func (r runner) example(t *testing.T, name, event, payload string, more ...string) (string, error) {
	t.Helper()
	return r.runWorkflow(t, readProjectFile(t, "docs/examples/"+name), event, payload, more...)
}

// runWorkflow runs a workflow with the runner's source as the Action.
func (r runner) runWorkflow(t *testing.T, workflow, event, payload string, more ...string) (string, error) {
	t.Helper()
	// act gives every job every permission.
	if strings.Contains(workflow, "role-to-assume") && !strings.Contains(workflow, "id-token: write") {
		t.Error("the workflow signs in by OIDC without the permission id-token")
	}
	lab.Write(t, r.source, actionFiles(t, ""))
	// Under another name, the Action looks for its releases on the lab's server.
	args := []string{
		"-W", r.File("workflows/example.yml", strings.ReplaceAll(workflow, "rollcall/", "acme/")), "--no-skip-checkout",
		"--local-repository", "acme/rollcall@main=" + r.source, "--env", "LAB_ORIGIN=" + r.Origin, "--matrix", "environment:prod",
	}
	for action, command := range otherActions {
		args = append(args, "--local-repository", action+"="+filepath.Dir(r.File("actions/"+action+"/action.yml", fmt.Sprintf(otherAction, command))))
	}
	return runAct(t, r.World, event, payload, append(args, more...)...)
}

// configured is what the manual has a repository set.
var configured = []string{
	"--var", "ROLLCALL_ROLE_ARN=arn:read", "--var", "DEPLOY_ROLE_ARN=arn:deploy", "--var", "AWS_REGION=eu-west-1", "--var", "EKS_CLUSTER=lab",
	"-s", "TFE_READ_TOKEN=" + standin.HCPToken,
}

// onEKS is a runner with no credential and no kubeconfig, for a healthy deployment whose cluster takes only a token
// of the real AWS CLI. Terraform and Terragrunt end as the variable APPLY_EXIT says.
func onEKS(t *testing.T) (r runner, commit string) {
	r = newRunner(t)
	r.useBinary(t)
	r.Use(lab.AWSCLI)
	commit = r.Replay("incident-3-cured").Merged
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.Header.Get("Authorization"), "Bearer k8s-aws-v1.") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Tape.ServeHTTP(w, req)
	}))
	t.Cleanup(cluster.Close)
	r.EKS.Cluster = standin.Object{
		"name": "lab", "arn": "arn:aws:eks:eu-west-1:111122223333:cluster/lab", "status": "ACTIVE", "endpoint": cluster.URL,
		"certificateAuthority": standin.Object{"data": base64.StdEncoding.EncodeToString([]byte(lab.CertificateOf(cluster)))},
	}
	for _, name := range []string{"KUBECONFIG", "TFE_TOKEN", "ROLLCALL_WORKSPACE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		delete(r.Env, name)
	}
	for _, program := range []string{"terraform", "terragrunt"} {
		r.program(program, `exit "${APPLY_EXIT:-0}"`)
	}
	return r, commit
}

// withStateInGit gives the root a local state, for the workflows that leave rollcall to find the backend.
func (r runner) withStateInGit(more lab.Files) string {
	return r.Merge("state", with(lab.Files{
		"infra/backend.tf": "terraform {\n backend \"local\" { path = \"state.json\" }\n}\n", "infra/state.json": string(r.Restore("incident-3-cured").State),
	}, more)).Merged
}

func (r runner) requireStatuses(t *testing.T, out, want string) {
	t.Helper()
	var got []string
	for _, status := range r.GitHub.Statuses {
		headline, _, _ := strings.Cut(status.Description, ":")
		got = append(got, headline)
	}
	if r.GitHub.Statuses = nil; strings.Join(got, ", ") != want {
		t.Fatalf("got the statuses %q, want %q:\n%s", got, want, out)
	}
}

func pushOf(commit string) string {
	return fmt.Sprintf(`{"ref": "refs/heads/main", "after": %q, "deleted": false}`, commit)
}

func TestEachExampleWorksAsItIsCopied(t *testing.T) {
	t.Parallel()
	const verified, deployed = "Verifying, Verified", "Applying, Verifying, Applied, Verified"
	inState := func(more lab.Files) func(runner, string) string {
		return func(r runner, _ string) string { return pushOf(r.withStateInGit(more)) }
	}
	pushed := func(_ runner, commit string) string { return pushOf(commit) }
	for name, example := range map[string]struct {
		event   string
		arrange func(r runner, commit string) (payload string)
		want    string
	}{
		"on-push.yml":   {"push", pushed, verified},
		"scheduled.yml": {"schedule", pushed, verified},
		"after-apply.yml": {"push", func(r runner, _ string) string {
			block := "terraform {\n cloud {\n organization = \"acme\"\n workspaces { name = \"platform\" }\n }\n}\n"
			return pushOf(r.HCP.AddRun(standin.Run{Commit: r.Merge("cloud", lab.Files{"infra/cloud.tf": block}).Merged}).Commit)
		}, deployed},
		"late-confirmation.yml": {"workflow_dispatch", func(r runner, commit string) string {
			r.Merge("later", lab.Files{"infra/later.tf": "#"})
			return fmt.Sprintf(`{"inputs": {"run": %q, "commit": %q}}`, r.HCP.AddRun(standin.Run{Commit: commit}).ID, commit)
		}, verified},
		"record-only.yml":     {"push", pushed, "Applying, Applied"},
		"s3-environments.yml": {"push", inState(lab.Files{"infra/envs/staging.tfvars": "#", "infra/envs/prod.tfvars": "#"}), deployed},
		"targets.yml": {"push", inState(lab.Files{
			".rollcall.yaml": "targets: [{name: prod, dir: infra, context: prod}, {name: staging, dir: staging}]", "staging/main.tf": "#",
		}), deployed},
		"terragrunt.yml": {"push", inState(lab.Files{"live/prod/platform/terragrunt.hcl": `terraform { source = "../../..//infra" }
remote_state {
  backend = "local"
  config  = { path = "${get_terragrunt_dir()}/../../../infra/state.json" }
}`}), deployed},
		"gate.yml": {"push", func(r runner, commit string) string {
			r.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
			return pushOf(commit)
		}, "Never verified"},
		"README.md": {"push", inState(nil), "Verifying, Applied, Verified"},
	} {
		t.Run(name, func(t *testing.T) {
			r, commit := onEKS(t)
			payload := example.arrange(r, commit)
			delete(r.Env, "KUBECONFIG")
			delete(r.Env, "ROLLCALL_WORKSPACE")
			var workflow string
			if name == "README.md" {
				job := regexp.MustCompile("(?s)```yaml\n(.*?)\n```").FindStringSubmatch(readProjectFile(t, name))[1]
				workflow = "on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    " + strings.ReplaceAll(job, "\n", "\n    ")
			} else {
				workflow = readProjectFile(t, "docs/examples/"+name)
			}
			out, err := r.runWorkflow(t, workflow, example.event, payload, configured...)
			if r.requireStatuses(t, out, example.want); err != nil {
				t.Errorf("act ended with %v:\n%s", err, out)
			}
		})
	}
}

func TestThePreviewWorkflowPassesAnUnrelatedPullRequestWithNoSecrets(t *testing.T) {
	r, _ := onEKS(t)
	preview := func(files lab.Files, want string, more ...string) {
		t.Helper()
		pull := r.Propose(files)
		r.Withdraw()
		payload := fmt.Sprintf(`{"number": %d, "pull_request": {"number": %[1]d, "base": {"ref": "main"}, "head": {"sha": %q, "ref": "x", "repo": {"full_name": %q}}}}`,
			pull.Number, pull.Head, standin.Repository)
		out, err := r.example(t, "preview.yml", "pull_request", payload, more...)
		if status := r.GitHub.Status(pull.Head, "rollcall/preview"); status.State != want || (err == nil) != (want == "success") {
			t.Fatalf("want %s; act ended with %v and %+v:\n%s", want, err, status, out)
		}
	}
	preview(lab.Files{"web/package.json": "{}"}, "success")
	preview(lab.Files{"infra/more.tf": "#"}, "error")
	preview(lab.Files{"infra/more.tf": "#"}, "success", configured...)
}

func TestADeployThatFailsIsNotGreen(t *testing.T) {
	r, _ := onEKS(t)
	push := pushOf(r.withStateInGit(nil))
	delete(r.Env, "ROLLCALL_WORKSPACE")
	out, _ := r.example(t, "record-only.yml", "push", push, append([]string{"--env", "APPLY_EXIT=1"}, configured...)...)
	r.requireStatuses(t, out, "Applying, Apply failed")

	// A workflow that gives no result says nothing of its apply.
	out, _ = r.runWorkflow(t, `on: push
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: exit 1
      - uses: rollcall/rollcall@main
        if: ${{ !cancelled() }}
        with: {dir: infra}
`, "push", push)
	r.requireStatuses(t, out, "Verifying, Unknown at run")
}

func TestTheExampleOfAccessToEKSIsValid(t *testing.T) {
	s := scenario(t)
	s.OtherProviders = []lab.Program{lab.AWSProvider}
	s.Land(lab.Files{"infra/main.tf": readProjectFile(t, "docs/examples/eks-access.tf")})
	s.Init()
	s.Terraform("validate")
}
