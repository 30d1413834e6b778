package scaffold_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/scaffold"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/layout"
	"github.com/rollcall/rollcall/test/lab"
)

const (
	release      = "resource \"helm_release\" \"web\" {\n name = \"web\"\n chart = \"web\"\n namespace = \"apps\"\n}\n"
	partialS3    = "terraform {\n backend \"s3\" { bucket = \"states\" }\n}\n"
	verification = ".github/workflows/rollcall-verify.yml"
)

func s3(key string) string {
	return fmt.Sprintf("terraform {\n backend \"s3\" {\n bucket = \"states\"\n key = %q\n }\n}\n", key)
}

func onEKS(name string) string { return "data \"aws_eks_cluster\" \"this\" { name = " + name + " }\n" }

// deploy returns a workflow that a push to main starts.
func deploy(name, job string) string {
	return "name: " + name + "\non: {push: {branches: [main]}}\njobs:\n  deploy:\n" + job
}

// setup is what `rollcall init` made of a repository.
type setup struct {
	top, output string
	files       []scaffold.File
}

func newRepository(t *testing.T, files lab.Files) string {
	top := t.TempDir()
	lab.Write(t, top, files)
	lab.Must(t, exec.CommandContext(t.Context(), "git", "init", "-q", "-b", "main", top).Run())
	return top
}

func initialize(t *testing.T, top string) setup {
	t.Helper()
	repository, err := layout.Find(t.Context(), top, env.Vars{"PATH": os.Getenv("PATH")})
	lab.Must(t, err)
	plan, err := scaffold.New(repository, repository.DefaultBranch)
	lab.Must(t, err)
	files, err := plan.Write()
	lab.Must(t, err)
	return setup{top: top, files: files, output: plan.Findings() + plan.Summary(files)}
}

func (s setup) read(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(s.top, name))
	lab.Must(t, err)
	return string(data)
}

// settings returns the targets as the other commands read them.
func (s setup) settings(t *testing.T) []config.Settings {
	targets, err := config.Defaults(config.Verify).Targets(config.FileName, []byte(s.read(t, config.FileName)), config.TrustedFile)
	lab.Must(t, err)
	for _, target := range targets {
		if lab.Must(t, target.Validate()); !target.Policy.ReportOnly {
			t.Errorf("%s is not report-only", target.Policy.Name)
		}
	}
	return targets
}

// targets returns each target's name and dir, and then whichever it has of workspace, backendConfig, varFile and @context.
func (s setup) targets(t *testing.T) (lines []string) {
	for _, target := range s.settings(t) {
		o := target.Sources
		words := slices.Concat([]string{target.Policy.Name, o.Dir, o.Workspace, o.TerraformWorkspace}, o.BackendConfig, o.VarFiles)
		lines = append(lines, strings.TrimSuffix(strings.Join(strings.Fields(strings.Join(words, " ")+" @"+o.Context), " "), " @"))
	}
	return lines
}

// everything returns the output and all the files.
func (s setup) everything() string {
	text := s.output
	for _, file := range s.files {
		text += string(file.Content)
	}
	return text
}

var layouts = map[string]struct {
	files        lab.Files
	targets      []string
	has, hasNone []string
}{
	"roots among modules, examples and tests": {
		files: lab.Files{
			"envs/prod/apps/main.tf":   s3("prod") + onEKS(`"live"`) + `module "web" { source = "../../../lib/web" }`,
			"envs/test/apps/main.tf":   s3("test") + onEKS(`"trial"`) + release,
			"envs/prod/extras/main.tf": s3("extras") + strings.Replace(release, "\n", "\n count = 0\n", 1),
			"lib/web/main.tf":          release, "modules/unused/main.tf": partialS3 + release,
			"examples/basic/main.tf": s3("example") + release, "tests/basic/main.tf": `provider "helm" {}` + "\n" + release,
			"network/main.tf": s3("network") + `module "vpc" { source = "terraform-aws-modules/vpc/aws" }`,
			"opaque/main.tf":  s3("opaque") + `module "x" { source = "acme/x/aws" }`,
			"addons/main.tf":  s3("addons") + onEKS(`"live"`) + `module "x" { source = "acme/x/aws" }` + "\n" + `provider "helm" {}`,
			"copy/main.tf":    s3("addons") + release, "broken/main.tf": s3("broken") + "resource {",
			".gitignore": "scratch/\n", "scratch/main.tf": s3("scratch") + release,
		},
		targets: []string{
			"addons addons @live", "apps-prod envs/prod/apps @live", "extras-prod envs/prod/extras @live", "apps-test envs/test/apps @trial",
		},
		has: []string{
			"nothing that deploys to a cluster: network\n", "deploys to a cluster: opaque\n", "  # - name: opaque", "same state: copy\n",
			"shared code: lib/web, modules/unused\n", "tests: examples/basic, tests/basic\n", "cannot be read: broken",
			`--alias "$CONTEXT"`, "CLUSTER: trial", "for ns in rollcall apps;", "applyGrace: 30m", "\n  push:",
		},
		hasNone: []string{"scratch", "workflow_run"},
	},
	"a var file and a backend file for each environment": {
		files: lab.Files{
			"infra/main.tf": partialS3 + release + "variable \"cluster\" {}\n" + onEKS("var.cluster"), "infra/terraform.tfvars": "#",
			"infra/envs/prod/terraform.tfvars": `cluster = "big"`, "infra/envs/prod/backend.hcl": `key = "prod"`,
			"infra/envs/dev.tfvars": `cluster = "small"`, "infra/dev.s3.tfbackend": `key = "dev"`,
			"infra/envs/common.tfvars": "#", "infra/example.tfvars": "#", "infra/envs/qa.tfvars": `cluster = "small"`,
		},
		targets: []string{
			"infra-dev infra dev.s3.tfbackend envs/common.tfvars envs/dev.tfvars @small",
			"infra-prod infra envs/prod/backend.hcl envs/common.tfvars envs/prod/terraform.tfvars @big",
		},
		has: []string{"Add backendConfig: [key=...].\n  # - name: infra-qa"},
	},
	"var files beside a root with one backend": {
		files: lab.Files{
			"terraform/main.tf": s3("app") + release + `variable "size" {}`,
			"vars/dev.tfvars":   "size = 1", "vars/prod.tfvars": "size = 2", "vars/other.tfvars": "colour = 2",
		},
		targets: []string{"dev terraform dev ../vars/dev.tfvars @dev", "prod terraform prod ../vars/prod.tfvars @prod"},
		has:     []string{"is assumed from the var file's name: dev, prod", "with the contexts dev, prod", "secrets.KUBECONFIG"},
	},
	"a workflow that applies every target": {
		files: lab.Files{
			"infra/main.tf": partialS3 + release + onEKS(`"one"`), "infra/a.tfvars": "#", "infra/b.tfvars": "#", "infra/unused.tfvars": "#",
			".github/workflows/plan.yml": "on: pull_request\njobs: {plan: {steps: [{run: terraform plan}, {run: echo terraform apply}]}}",
			".github/workflows/deploy.yml": deploy("C++ deploy", `    strategy: {matrix: {env: [a, b]}}
    env: {NAME: "${{ matrix.env }}"}
    steps:
      - run: |
          cd infra && tofu init -backend-config="key=$NAME.tfstate" \
            -backend-config=secret_key=hunter2
          tofu plan -var-file "${NAME}.tfvars" -var password=hunter2 -out plan
      - run: tofu -chdir=infra apply plan
`),
		},
		targets: []string{"infra-a infra key=a.tfstate a.tfvars", "infra-b infra key=b.tfstate b.tfvars"},
		has:     []string{`- "C\\+\\+ deploy"`, "NAME in .github/workflows/deploy.yml, job deploy: infra-a, infra-b"},
		hasNone: []string{"hunter2", "plan.yml", "applyGrace", "verify\non:\n  push:"},
	},
	"a workflow that applies only some targets": {
		files: lab.Files{
			"a/main.tf": s3("a") + release, "b/main.tf": s3("b") + release, "c/main.tf": s3("c") + release,
			".github/workflows/deploy.yml": deploy("Deploy", "    uses: ./.github/workflows/apply.yml\n    with: {dir: a}\n"),
			".github/workflows/apply.yml": `on: workflow_call
jobs: {apply: {steps: [{run: terraform apply, working-directory: "${{ inputs.dir }}"}, {run: terraform -chdir=b apply -target=x.y}]}}`,
		},
		targets: []string{"a a", "b b", "c c"},
		has:     []string{"job deploy: a\n", "verify\non:\n  push:", "workflows:\n      - Deploy\n    types", "applyGrace"},
	},
	"HCP Terraform": {
		files: lab.Files{
			"one/main.tf":     "terraform {\n cloud {\n organization = \"acme\"\n workspaces { name = \"one\" }\n }\n}\n" + release,
			"tagged/main.tf":  "terraform {\n cloud {\n organization = \"acme\"\n workspaces { tags = [\"x\"] }\n }\n}\n" + release,
			"unnamed/main.tf": "provider \"helm\" {}\n" + release,
			"admin/main.tf": "resource \"tfe_workspace\" \"x\" {\n name = \"tagged\"\n organization = \"acme\"\n" +
				"working_directory = \"/tagged/\"\n}",
		},
		targets: []string{"one one", "tagged tagged acme/tagged"},
		has:     []string{"TFE_TOKEN: ${{ secrets.TFE_READ_TOKEN }}", "or state: URL.\n  # - name: unnamed"},
		hasNone: []string{"id-token"},
	},
	"Atlantis and GKE": {
		files: lab.Files{
			"app/main.tf": "terraform {\n backend \"gcs\" { bucket = \"states\" }\n}\n" + release +
				"provider \"google\" { project = \"acme\" }\n" +
				"data \"google_container_cluster\" \"x\" {\n name = terraform.workspace\n location = \"us-east1\"\n}",
			"app/env/blue.tfvars": "#", "app/large.tfvars": "#",
			"atlantis.yaml": `projects: [{dir: app, workspace: blue}, {dir: app, workspace: green, workflow: large}]
workflows: {large: {plan: {steps: [init, {plan: {extra_args: [-var-file, large.tfvars]}}]}}}`,
		},
		targets: []string{"app-blue app blue env/blue.tfvars @blue", "app-green app green large.tfvars @green"},
		has:     []string{"applied by Atlantis", "CLUSTER: green\n          LOCATION: us-east1\n          PROJECT: acme"},
		hasNone: []string{"applyGrace", "aws"},
	},
	"Terragrunt and AKS": {
		files: lab.Files{
			"live/terragrunt.hcl": `remote_state {
  backend = "azurerm"
  config  = { storage_account_name = "acme", container_name = get_env("CONTAINER"), key = path_relative_to_include() }
}`,
			"live/prod/app/terragrunt.hcl": "include { path = find_in_parent_folders() }\nterraform { source = \"../../../code//app\" }\n" +
				`inputs = { cluster = "main" }`,
			"live/prod/dns/terragrunt.hcl": "include { path = find_in_parent_folders() }\nterraform { source = \"../../../code//dns\" }",
			"code/dns/main.tf":             `resource "azurerm_dns_zone" "x" {}`,
			"code/app/main.tf": "terraform {\n backend \"azurerm\" {}\n}\nvariable \"cluster\" {}\n" + release +
				`data "azurerm_kubernetes_cluster" "x" { name = var.cluster }`,
			".github/workflows/deploy.yml": deploy("Deploy", "    steps: [{run: terragrunt run --all apply --working-dir live}]\n"),
		},
		targets: []string{"app-prod live/prod/app"},
		has: []string{
			"shared code: code/app, code/dns, live\n", "a cluster: live/prod/dns\n", "needs environment variables", "job deploy: app-prod",
			"CLUSTER: main\n          RESOURCE_GROUP: ${{ vars.AKS_RESOURCE_GROUP }}",
		},
	},
	"providers with different addresses, and secrets": {
		files: lab.Files{
			"a/main.tf": s3("a") + release + `provider "kubernetes" { host = "https://one.hunter2" }`,
			"b/main.tf": s3("b") + release + `provider "kubernetes" { host = "https://one.hunter2" }`,
			"c/main.tf": s3("c") + release + `provider "kubernetes" { host = "https://two.hunter2" }`,
			"d/main.tf": s3("d") + release + "variable \"name\" {\n sensitive = true\n default = \"hunter2\"\n}\n" + onEKS("var.name"),
			"e/main.tf": s3("e") + release + `provider "kubernetes" { config_context = "admin@lab" }`,

			"e/terraform.tfvars": "\x00GITCRYPT\x00\xfe\xff",
		},
		targets: []string{"a a @a", "b b @a", "c c @c", "d d @d", "e e @admin@lab"},
		has:     []string{"vars.EKS_CLUSTER_D", "unlock git-crypt after the checkout: e\n"},
		hasNone: []string{"hunter2"},
	},
}

func TestEachLayoutGetsItsTargetsAndWorkflows(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := initialize(t, newRepository(t, layout.files))
			if got := s.targets(t); !slices.Equal(got, layout.targets) {
				t.Errorf("got the targets\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(layout.targets, "\n"))
			}
			for _, text := range slices.Concat(layout.has, layout.hasNone) {
				if want := slices.Contains(layout.has, text); strings.Contains(s.everything(), text) != want {
					t.Errorf("whether the output or a file has %q should be %t", text, want)
				}
			}
			if strings.Contains(s.read(t, verification), "apply-result") {
				t.Error("the verification claims an apply that it did not see")
			}
			if t.Failed() {
				t.Log(s.output, s.read(t, config.FileName))
			}
		})
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	top := newRepository(t, lab.Files{"main.tf": s3("a") + release, verification: "mine"})
	outcomes := func(s setup) (all []scaffold.Outcome) {
		for _, file := range s.files {
			all = append(all, file.Outcome)
		}
		return all
	}
	first, second := initialize(t, top), initialize(t, top)
	if !slices.Equal(outcomes(first), []scaffold.Outcome{scaffold.Written, scaffold.Kept, scaffold.Written, scaffold.Written}) ||
		!slices.Equal(outcomes(second), []scaffold.Outcome{scaffold.Unchanged, scaffold.Kept, scaffold.Unchanged, scaffold.Unchanged}) {
		t.Errorf("got the outcomes %v, and then %v", outcomes(first), outcomes(second))
	}
	if second.read(t, verification) != "mine" || !strings.Contains(second.output, "Left "+verification+", which exists") {
		t.Errorf("the file was not left and named:\n%s", second.output)
	}
}

func TestALinkCannotLeadAFileOutOfTheRepository(t *testing.T) {
	top, outside := newRepository(t, lab.Files{"main.tf": s3("a") + release}), t.TempDir()
	lab.Must(t, os.Symlink(outside, filepath.Join(top, ".github")))
	plan, err := scaffold.New(layout.Repository{Top: top}, "main")
	lab.Must(t, err)
	_, err = plan.Write()
	if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
		t.Errorf("got %v, and %d files outside", err, len(written))
	}
}

func TestABranchThatAWorkflowWouldInterpretIsRefused(t *testing.T) {
	for _, branch := range []string{"", "a'b", "${{x}}", "release/*"} {
		if _, err := scaffold.New(layout.Repository{}, branch); err == nil || !strings.Contains(err.Error(), "--branch") {
			t.Errorf("%q: got %v", branch, err)
		}
	}
}

func TestAnyDirectoryStaysTextAndGetsANameOfItsOwn(t *testing.T) {
	pieces := []string{
		"app", "App", "prod", "true", "007", "a: b", "# x", "${{ x }}", "$(x)", "it's", `"`, "line\nbreak", "\x1b[31m", "é", "-", "*",
		strings.Repeat("long", 12),
	}
	random, files := rand.New(rand.NewPCG(1, 2)), lab.Files{}
	for len(files) < 120 {
		dir := "."
		for range 1 + random.IntN(3) {
			dir = filepath.Join(dir, pieces[random.IntN(len(pieces))])
		}
		files[dir+"/main.tf"] = s3(fmt.Sprint(random.Int())) + release + onEKS(`"one"`)
	}
	s := initialize(t, newRepository(t, files))
	var got []string
	for _, target := range s.settings(t) {
		got = append(got, target.Sources.Dir+"/main.tf")
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(files))) || strings.Contains(s.everything(), "\x1b") {
		t.Errorf("got the roots %q", got)
	}
}

func TestTheRBACIsTheManuals(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "examples", "rbac.yaml"))
	if lab.Must(t, err); string(manual) != scaffold.RBAC {
		t.Error("copy docs/examples/rbac.yaml to cmd/internal/scaffold/templates")
	}
}
