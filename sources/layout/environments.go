package layout

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// environmentsOf returns the inputs of each environment of a root, and at least one. What a pipeline gives Terraform comes before
// what the names of files suggest. block may be nil.
func (f *finder) environmentsOf(root *directory, block *tfconfig.BackendBlock, all []*directory) []Inputs {
	var found []Inputs
	hasUnresolved := false
	for _, a := range f.applies {
		isMissing := func(name string) bool { return !strings.Contains(name, "=") && !f.has(path.Join(root.dir, name)) }
		a.Environment = a.environmentName()
		// rollcall's job will not have a file that the pipeline writes. Naming only the others would claim that they are all.
		if a.isResolved() && slices.ContainsFunc(a.VarFiles, isMissing) {
			a.VarFiles = nil
		}
		switch {
		case a.dir != root.dir:
		case !a.isResolved() || slices.ContainsFunc(a.BackendConfig, isMissing):
			hasUnresolved = true
		case !slices.ContainsFunc(found, a.isSame):
			found = append(found, a.Inputs)
		}
	}
	// Terragrunt chooses a unit's var files and backend by itself.
	if !root.isUnit {
		suggested := f.suggestedByFiles(root, block, all)
		// Beside a pipeline, a var file alone does not show that another environment exists.
		if len(found) > 0 && !hasUnresolved {
			suggested = slices.DeleteFunc(suggested, func(in Inputs) bool { return len(in.BackendConfig) == 0 || in.WorkspaceAssumed })
		}
		for _, inputs := range suggested {
			isKnown := func(known Inputs) bool { return inputs.Environment == "" || known.Environment == inputs.Environment }
			if !slices.ContainsFunc(found, isKnown) {
				found = append(found, inputs)
			}
		}
	}
	if len(found) == 0 {
		return []Inputs{{}}
	}
	return found
}

func (in Inputs) isSame(other Inputs) bool {
	return in.TerraformWorkspace == other.TerraformWorkspace && in.HCPWorkspace == other.HCPWorkspace &&
		slices.Equal(in.VarFiles, other.VarFiles) && slices.Equal(in.BackendConfig, other.BackendConfig)
}

// environmentName returns what a pipeline's inputs call their environment, or "".
func (in Inputs) environmentName() string {
	name := cmp.Or(in.Environment, in.TerraformWorkspace)
	for _, given := range slices.Backward(slices.Concat(in.BackendConfig, in.VarFiles)) {
		if strings.Contains(given, "=") {
			name = cmp.Or(name, StageIn(given))
		} else {
			name = cmp.Or(name, environmentOfFile(given))
		}
	}
	return name
}

var (
	stage = regexp.MustCompile(
		`(?i)(?:^|[^a-z])((?:non-?|pre-?)?prod(?:uction)?|prd|stag(?:e|ing)|stg|` +
			`dev(?:elopment)?|test(?:ing)?|qa|uat|integration|sandbox)(?:[^a-z]|$)`)
	backendFile = regexp.MustCompile(`(?i)\.tfbackend$|backend.*\.(hcl|conf|config|cfg|tfvars|tfvars\.json)$`)
	// notAnEnvironment matches the names of files that are there to be copied, or that hold secrets.
	notAnEnvironment = regexp.MustCompile(`(?i)example|sample|template|secret|(^|[/._-])(ci|mock|tests|enc)[/._-]`)
	// fillerWord matches the words in the path of a var file or a backend file that do not name an environment.
	fillerWord = regexp.MustCompile(`(?i)^(|terraform|tf|tfvars|json|tfbackend|hcl|conf|cfg|backends?|configs?|state|s3|gcs|azurerm|auto|` +
		`vars?|variables|values|inputs|main|envs?|environments?|workspaces?|common|shared|globals?|defaults?|base)$`)
	wordBreak  = regexp.MustCompile(`[._-]`)
	autoLoaded = regexp.MustCompile(`((^|/)terraform|\.auto)\.tfvars(\.json)?$`)
)

// StageIn returns the usual name of an environment that a path or a name holds, such as prod or staging, or "".
func StageIn(text string) string {
	if match := stage.FindStringSubmatch(text); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// environmentOfFile returns the environment that a file's path names, as envs/prod/terraform.tfvars names prod. It returns "" for
// a file that all environments share.
func environmentOfFile(name string) string {
	words := wordBreak.Split(strings.ReplaceAll(name, "/", "-"), -1)
	return strings.Join(slices.DeleteFunc(words, fillerWord.MatchString), "-")
}

// suggestedByFiles returns the environments that a root's var files, backend files and local states name.
func (f *finder) suggestedByFiles(root *directory, block *tfconfig.BackendBlock, all []*directory) []Inputs {
	byName := map[string]Inputs{}
	for _, name := range f.names {
		relative := relativeTo(root.dir, name)
		environment := environmentOfFile(relative)
		inputs := byName[environment]
		switch {
		case path.Dir(path.Dir(relative)) == "terraform.tfstate.d" && path.Base(name) == "terraform.tfstate":
			environment = path.Base(path.Dir(name))
			inputs = byName[environment]
			inputs.TerraformWorkspace = environment
		case !backendFile.MatchString(relative) && !tfcompare.IsVarFile(name), notAnEnvironment.MatchString(relative):
			continue
		case backendFile.MatchString(relative):
			if block == nil || block.Type == "cloud" || ownerOf(name, all) != root || !f.isBackendFile(name) {
				continue
			}
			inputs.BackendConfig = append(inputs.BackendConfig, relative)
		case f.isVarFileOf(root, name, all):
			inputs.VarFiles = append(inputs.VarFiles, relative)
		default:
			continue
		}
		byName[environment] = inputs
	}
	shared := byName[""]
	if delete(byName, ""); len(byName) == 0 {
		return []Inputs{shared}
	}
	var found []Inputs
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		in := byName[name]
		hasOwnState := len(in.BackendConfig) > 0 || in.TerraformWorkspace != ""
		in.Environment = name
		in.VarFiles, in.BackendConfig = slices.Concat(shared.VarFiles, in.VarFiles), slices.Concat(shared.BackendConfig, in.BackendConfig)
		// If the backend is complete and the same for every environment, only a workspace can keep their states apart.
		if !hasOwnState && (len(byName) > 1 || root.mentions(workspaceReference)) {
			in.TerraformWorkspace, in.WorkspaceAssumed = name, true
			if !f.stateOf(root, block, in).takesWorkspace {
				in.TerraformWorkspace, in.WorkspaceAssumed = "", false
			}
		}
		found = append(found, in)
	}
	return found
}

// ownerOf returns the nearest directory with code that holds a file, or nil.
func ownerOf(name string, all []*directory) (owner *directory) {
	for _, d := range all {
		if isWithin(name, d.dir) && (owner == nil || isWithin(d.dir, owner.dir)) {
			owner = d
		}
	}
	return owner
}

// isBackendFile reports whether a file sets an argument that says where a state is.
func (f *finder) isBackendFile(name string) bool {
	arguments, _ := tfconfig.ReadBackendConfig(f.files, name) // a file that does not parse sets nothing
	return slices.ContainsFunc(slices.Collect(maps.Keys(arguments)), func(argument string) bool {
		return backend.IsPlainLocation(argument) || argument == "address" || argument == "workspaces" || argument == "organization"
	})
}

// isVarFileOf reports whether a root needs -var-file to load a file. A file outside every root belongs to the roots beside it that
// declare all of its variables.
func (f *finder) isVarFileOf(root *directory, name string, all []*directory) bool {
	if owner := ownerOf(name, all); owner != nil {
		return owner == root && (path.Dir(name) != root.dir || !autoLoaded.MatchString(name))
	}
	file, err := f.cache.Read(f.files, name)
	if err != nil || len(file.Syntax.Attributes) == 0 || !isWithin(name, path.Dir(root.dir)) {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(file.Syntax.Attributes)), func(set *hclsyntax.Attribute) bool {
		_, isDeclared := root.result.Variables[set.Name]
		return !isDeclared
	})
}
