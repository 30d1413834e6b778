package evidence

import "slices"

// Terraform holds what a remedy needs in order to tell the user how to apply the configuration again.
type Terraform struct {
	Workspace
	// Program is terraform, tofu or terragrunt.
	Program  string
	VarFiles []string
	// Vars names the variables that the apply must be given. Their values are left out, because rollcall either does
	// not know them or must not print them.
	Vars []string
}

// Terraform returns the program and the inputs that the configuration was applied with, as far as the evidence shows. A
// suggested command must name every input, because an apply without one could undo a setting or destroy a resource.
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
			// If the block pins the chart version, a different version in state came from a refresh, and not from a
			// variable.
			refreshed := m.Argument == "version" && release.Block != nil && release.Block.Version != ""
			hasOtherCause := m.Outdated || m.Ignored || m.FromState || refreshed
			// With no other cause, the mismatch suggests that the apply was given other values for these variables.
			if m.InputSource == MayBeOverridden && !hasOtherCause {
				t.Vars = append(t.Vars, m.Variables...)
			}
		}
	}
	slices.Sort(t.Vars)
	t.Vars = slices.Compact(t.Vars)
	return t
}

// Variables holds the values of the flags --var-file and --var.
type Variables struct{ Files, Assignments []string }
