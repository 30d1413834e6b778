package evidence

import "slices"

// Terraform is how to apply the configuration again.
type Terraform struct {
	Workspace
	// Program is terraform, tofu or terragrunt.
	Program  string
	VarFiles []string
	// Vars names the variables that an apply must be given, whose values we may not print or do not know.
	Vars []string
}

// Terraform says how the configuration was applied, as far as the evidence shows. An apply with fewer
// inputs could undo what they set, or destroy what they turn on.
func (e *Evidence) Terraform() Terraform {
	config := e.Configuration
	t := Terraform{Workspace: e.Run.Workspace, Program: "terraform", VarFiles: config.VarFiles, Vars: slices.Clone(config.Vars)}
	switch {
	case config.Terragrunt:
		t.Program = "terragrunt"
	case config.OpenTofu:
		t.Program = "tofu"
	}
	for _, release := range e.Releases {
		if release.Configured == nil {
			continue
		}
		for _, m := range release.Configured.Mismatches {
			// Where the configuration's version is trusted, state's was copied from the cluster.
			copied := m.Argument == "version" && release.Block != nil && release.Block.Version != ""
			if overridden := m.InputSource == MayBeOverridden && !m.Outdated && !m.Ignored && !m.FromState && !copied; overridden {
				t.Vars = append(t.Vars, m.Variables...)
			}
		}
	}
	slices.Sort(t.Vars)
	t.Vars = slices.Compact(t.Vars)
	return t
}

// Variables is what --var-file and --var say.
type Variables struct{ Files, Assignments []string }
