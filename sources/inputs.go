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
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// inputs holds what Terraform was given besides the repository, such as variables and var files, as far as rollcall
// knows.
type inputs struct {
	tfeval.Input
	varFiles []tfcompare.VarFile
	// allVarFiles means that the real run used no var files other than those in varFiles.
	allVarFiles bool
	// fromPush means that a push starts the run, so the run has no files but the commit's. noDisk means that rollcall
	// must not read the checkout.
	fromPush, noDisk bool
}

// terraformInputs collects Terraform's inputs from rollcall's flags, the environment and the workspace's variables.
func terraformInputs(settings inputSettings, workspace workspace, location repoLocation) inputs {
	in := inputs{Input: tfeval.Input{
		Dir: location.dir, Environment: map[string]string{}, WorkspaceVariables: workspace.variables.Value,
		Workspace: cmp.Or(workspace.terraformName(), settings.root.open().Selected()),
		Cache:     settings.root.parsed, Wanted: settings.filter.evaluates,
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
	// An apply without a saved plan makes its own, and then takes these arguments from TF_CLI_ARGS_apply.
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
		// An untrusted cloud block may have chosen the workspace whose TF_CLI_ARGS names this file, so such a file is
		// read only from git.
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

// withoutDisk returns the inputs without anything that was read from the checkout, which may belong to a pull request.
func (in inputs) withoutDisk() inputs {
	named := in.varFiles
	in.varFiles, in.noDisk = nil, true
	for _, file := range named {
		in.varFiles = append(in.varFiles, tfcompare.VarFile{Name: file.Name})
	}
	return in
}

// emptyIfMissing returns the var files with an empty fallback for each that is not on disk. If the commit lacks such a
// file too, it then sets no variables instead of causing an error.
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

// varFile reads a var file from disk, as a fallback for when the commit lacks it. An absolute name inside the checkout
// is made relative to the root, so that the file can be found in the commit.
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
