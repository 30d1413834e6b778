package layout

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/shell"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// atlantisFile holds the keys of atlantis.yaml that say how a project is planned.
type atlantisFile struct {
	Projects  []struct{ Dir, Workspace, Workflow string }
	Workflows map[string]struct {
		Plan struct{ Steps []yaml.Node }
	}
}

// readAtlantis adds an apply for each project in atlantis.yaml.
func (f *finder) readAtlantis() {
	var file atlantisFile
	f.readYAML("atlantis.yaml", &file)
	for _, project := range file.Projects {
		dir, workspace := joinPath(".", project.Dir), cmp.Or(project.Workspace, "default")
		var lines []string
		for _, node := range file.Workflows[project.Workflow].Plan.Steps {
			var step struct {
				Run        string
				Init, Plan struct {
					Arguments []string `yaml:"extra_args"`
				}
			}
			_ = node.Decode(&step) // a step that is only a name adds nothing
			lines = append(lines, step.Run, "terraform plan "+strings.Join(append(step.Init.Arguments, step.Plan.Arguments...), " "))
		}
		// Atlantis gives Terraform this file by itself.
		if own := path.Join("env", workspace+".tfvars"); f.has(path.Join(dir, own)) {
			lines = append(lines, "terraform plan -var-file "+shell.Quote(own))
		}
		commands := &script{given: map[string]*apply{}}
		variables := map[string]string{"WORKSPACE": workspace, "TF_WORKSPACE": workspace}
		commands.run(strings.Join(append(lines, "terraform apply"), "\n"), dir, variables)
		for _, a := range commands.applies {
			a.inAtlantis = true
			f.applies = append(f.applies, a)
		}
	}
}

var workingDirectory = regexp.MustCompile(`\bworking_directory\b`)

// readDeclaredWorkspaces adds an apply for each HCP Terraform workspace that the repository's own code declares, with a
// tfe_workspace or with a module that takes the same arguments.
func (f *finder) readDeclaredWorkspaces(ctx context.Context, all []*directory) {
	for _, d := range all {
		if d.result == nil || exampleDir.MatchString(d.dir) || !d.mentions(workingDirectory) {
			continue
		}
		in := f.input(d.dir, Inputs{})
		in.Wanted = func(resourceType string) bool { return resourceType == "tfe_workspace" }
		outline, err := tfeval.ReadOutline(ctx, in)
		if err != nil {
			continue
		}
		for _, block := range outline.Blocks {
			dir, organization := plainText(block.Arguments, "working_directory"), plainName(block.Arguments, "organization")
			name := cmp.Or(plainName(block.Arguments, "workspace_name"), plainName(block.Arguments, "name"))
			if dir != "" && organization != "" && name != "" {
				inputs := Inputs{Environment: strings.Trim(strings.Replace(name, path.Base(dir), "", 1), "-_"), HCPWorkspace: organization + "/" + name}
				f.applies = append(f.applies, apply{dir: joinPath(".", strings.TrimPrefix(dir, "/")), Inputs: inputs})
			}
		}
	}
}
