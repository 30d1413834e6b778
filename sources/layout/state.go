package layout

import (
	"context"
	"path"
	"regexp"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// State says where a deployment keeps its state, as far as the repository shows that.
type State struct {
	// Backend is the backend's type, and is cloud for any workspace of HCP Terraform. It is empty if the root names none.
	Backend string
	// Host is the host of HCP Terraform, if the root names one. Region is that of an S3 bucket.
	Host, Region string
	// Missing lists the arguments that the backend needs, and that the repository does not show.
	Missing []string
	// LacksWorkspace means that the root has several workspaces, whose names the repository does not show.
	LacksWorkspace bool
	// Unsupported means that rollcall does not read the backend. Unevaluated means that the backend's settings cannot be evaluated.
	Unsupported, Unevaluated bool
	// OnOneMachine means that the state is a local file that is not in the repository.
	OnOneMachine bool
	// UsesProfile means that the backend names an AWS profile. Variables lists the environment variables without which Terragrunt
	// cannot evaluate the backend.
	UsesProfile bool
	Variables   []string

	// id is the same for two deployments with one state. It is empty if the state is not known.
	id string
	// takesWorkspace means that the state is known, and depends on the CLI workspace.
	takesWorkspace bool
}

// IsKnown reports whether the deployment's inputs are enough for rollcall to find the state.
func (s State) IsKnown() bool { return s.id != "" }

var workspaceReference = regexp.MustCompile(`\b(terraform|tofu)\.workspace\b`)

// backendOf returns a root's backend block, or nil.
func (f *finder) backendOf(ctx context.Context, root *directory) (*tfconfig.BackendBlock, error) {
	if !root.isUnit {
		return f.cache.ReadBackend(f.files, root.dir)
	}
	in := f.input(root.dir, Inputs{})
	// A verification answers these two functions, so here it is enough that the same call has the same answer.
	in.Machine = func(function string, arguments []string) (string, bool) {
		switch {
		case function != "get_env" || len(arguments) == 0:
			return unknown, function == "get_aws_account_id"
		case len(arguments) > 1:
			return arguments[1], true
		}
		return unknown + arguments[0] + unknown, true
	}
	return tfeval.UnitBackend(ctx, in)
}

// variableMark matches what backendOf puts in the place of an environment variable.
var variableMark = regexp.MustCompile(unknown + `(\w+)` + unknown)

// stateOf works out where one environment of a root keeps its state. block may be nil.
func (f *finder) stateOf(d *directory, block *tfconfig.BackendBlock, in Inputs) State {
	root := tfconfig.Root{
		Files: f.files, Dir: d.dir, BackendConfig: in.BackendConfig, Vars: env.Vars{"TF_WORKSPACE": in.TerraformWorkspace},
	}
	block, err := backend.WithGivenConfig(block, root)
	switch {
	case err != nil:
		return State{Unevaluated: true}
	case block.HCP() != nil || in.HCPWorkspace != "":
		return hcpState(block.HCP(), in, root.Vars)
	case block == nil:
		local := path.Join(d.dir, "terraform.tfstate")
		if in.TerraformWorkspace != "" {
			local = path.Join(d.dir, "terraform.tfstate.d", in.TerraformWorkspace, "terraform.tfstate")
		}
		if !f.has(local) {
			return State{}
		}
		block = &tfconfig.BackendBlock{Type: "local"}
	case !backend.IsSupported(block.Type):
		return State{Backend: block.Type, Unsupported: true}
	}
	state := State{Backend: block.Type, UsesProfile: block.Text("profile") != ""}
	if region := block.Text("region"); block.Type == "s3" && namePattern.MatchString(region) {
		state.Region = region
	}
	if name := block.Text("path"); block.Type == "local" && in.TerraformWorkspace == "" && block.Arguments != nil {
		state.OnOneMachine = !f.has(path.Join(d.dir, name)) && !f.has(path.Join(d.dir, "terraform.tfstate"))
	}
	var id string
	id, state.Missing = backend.Locate(block, d.dir, in.TerraformWorkspace)
	for _, match := range variableMark.FindAllStringSubmatch(id, -1) {
		state.Variables = append(state.Variables, match[1])
	}
	state.LacksWorkspace = in.TerraformWorkspace == "" && block.Text("workspace_key_prefix") != "" && d.mentions(workspaceReference)
	if len(state.Missing) == 0 && !state.LacksWorkspace {
		state.id, state.takesWorkspace = id, block.Type != "http"
	}
	return state
}

// hcpState is stateOf for a workspace of HCP Terraform. block may be nil.
func hcpState(block *tfconfig.HCPSettings, in Inputs, vars env.Vars) State {
	state := State{Backend: "cloud"}
	if block != nil && namePattern.MatchString(block.Hostname) {
		state.Host = block.Hostname
	}
	// The root has no files, so that a workspace which is selected in this checkout does not count.
	target, err := hcp.Find(hcp.Request{Workspace: in.HCPWorkspace}, block, tfconfig.Root{Files: tree.Memory{}, Vars: vars})
	if state.LacksWorkspace = err != nil; err == nil {
		state.id = target.Address.Host + "/" + target.Organization + "/" + target.Name
		state.takesWorkspace = block != nil && block.Prefix != ""
	}
	return state
}
