package sources

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// inputs is what Terraform was given besides the repository, as far as we know it.
type inputs struct {
	tfeval.Input
	varFiles []tfcompare.VarFile
	// allVarFiles means that the real run has no var file beyond these.
	allVarFiles bool
	// fromPush means that the run has nothing but the commit, and noDisk that we may not read the checkout.
	fromPush, noDisk bool
}

// terraformInputs collects the flags, the environment and the workspace's variables.
func terraformInputs(settings inputSettings, workspace workspace, location repoLocation) inputs {
	in := inputs{Input: tfeval.Input{
		Dir: location.dir, Environment: map[string]string{}, WorkspaceVariables: workspace.variables.Value,
		Workspace: cmp.Or(workspace.terraformName(), settings.root.open().Selected()),
		Cache:     new(tfconfig.Cache), Wanted: settings.filter.evaluates,
	}}
	if settings.root.preview == nil {
		in.InstancesFromState = true
		in.Others = func(resourceType string) bool {
			return settings.filter.verifiesResources() && provider.ShapesCluster(resourceType)
		}
	}
	runEnv := env.Vars{}
	if workspace.seesEnvironment() {
		maps.Copy(runEnv, settings.root.env)
	}
	for name, value := range runEnv {
		if variable, isInput := strings.CutPrefix(name, "TF_VAR_"); isInput {
			in.Environment[variable] = value
		}
	}
	hiddenArguments := false
	for _, variable := range workspace.variables.Value {
		if variable.Environment && strings.HasPrefix(variable.Key, "TF_CLI_ARGS") {
			runEnv[variable.Key], hiddenArguments = variable.Value, hiddenArguments || variable.Sensitive
		}
	}
	// An apply that makes its own plan takes the same arguments under its own name.
	implied := runEnv["TF_CLI_ARGS"] + " " + cmp.Or(runEnv["TF_CLI_ARGS_plan"], runEnv["TF_CLI_ARGS_apply"])
	names, vars := variableArguments(implied)
	in.Vars = slices.Concat(vars, settings.vars)

	root := location.rootOnDisk
	for i, name := range slices.Concat(names, settings.varFiles) {
		if settings.root.noCheckout && !filepath.IsAbs(name) {
			in.varFiles = append(in.varFiles, tfcompare.VarFile{Name: filepath.ToSlash(name)})
			continue
		}
		file := varFile(root, name, location)
		// The block may have chosen the workspace whose variables name the file.
		isFromEnvironment := i < len(names)
		if settings.root.untrusted && isFromEnvironment || !settings.root.trustsOnDisk(root, name) {
			file.OnDisk = nil
		}
		in.varFiles = append(in.varFiles, file)
	}
	knowsTheRun := workspace.VCS && workspace.variables.Done && !hiddenArguments
	in.allVarFiles = knowsTheRun || len(in.varFiles) > 0
	in.fromPush = workspace.VCS
	return in
}

// withoutDisk leaves out what was read from the checkout, which may be a pull request's.
func (in inputs) withoutDisk() inputs {
	named := in.varFiles
	in.varFiles, in.noDisk = nil, true
	for _, file := range named {
		in.varFiles = append(in.varFiles, tfcompare.VarFile{Name: file.Name})
	}
	return in
}

// emptyIfMissing has a var file that is neither in a commit nor on disk set nothing.
func emptyIfMissing(files []tfcompare.VarFile) []tfcompare.VarFile {
	files = slices.Clone(files)
	for i, file := range files {
		if file.OnDisk == nil {
			files[i].OnDisk = tfcompare.EmptyVarFile(file.Name)
		}
	}
	return files
}

// variableArguments picks -var-file and -var out of a line of Terraform's arguments.
func variableArguments(line string) (files, vars []string) {
	words, _ := shellwords.Parse(line) // Terraform would not have run with a line that does not parse
	for i := 0; i < len(words); i++ {
		flag, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		lacksValue := !joined && i+1 == len(words)
		if flag != "var" && flag != "var-file" || lacksValue {
			continue
		}
		if !joined {
			i++
			value = words[i]
		}
		if flag == "var" {
			vars = append(vars, value)
		} else {
			files = append(files, value)
		}
	}
	return files, vars
}

// varFile names a file in the checkout relative to the root, so that it is read at the commit.
func varFile(root, name string, location repoLocation) tfcompare.VarFile {
	onDisk := name
	if !filepath.IsAbs(name) {
		onDisk = filepath.Join(root, name)
	} else if location.checkout != nil {
		if inCheckout, err := filepath.Rel(location.checkout.Root, name); err == nil && filepath.IsLocal(inCheckout) {
			name, _ = filepath.Rel(filepath.FromSlash(location.dir), inCheckout) // both are relative to the checkout
		}
	}
	// A file that cannot be read here is reported if the commit lacks it too.
	data, _ := tree.Disk(filepath.Dir(onDisk)).Read(filepath.Base(onDisk))
	return tfcompare.VarFile{Name: filepath.ToSlash(name), OnDisk: data}
}

// installedModules returns the modules that `terraform init` downloaded, or nil.
func installedModules(root rootSettings, location repoLocation) tree.Tree {
	dir := filepath.Join(cmp.Or(root.env["TF_DATA_DIR"], ".terraform"), "modules")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(location.rootOnDisk, dir)
	}
	if _, err := os.Stat(dir); err != nil || root.noCheckout || !root.trustsOnDisk(".", dir) {
		return nil
	}
	return tree.Confined(dir)
}
