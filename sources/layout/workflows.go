package layout

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
)

// Workflow is a GitHub workflow that applies something.
type Workflow struct {
	// Name is what a workflow_run trigger calls the workflow.
	File, Name string
	// FollowsBranch means that the workflow can run for a commit of a branch, and not only for a pull request.
	FollowsBranch bool
	// HasUnresolvedApply means that the workflow's file does not show what one of its commands applies.
	HasUnresolvedApply bool

	// push is nil if a push does not start the workflow.
	push *pushFilter
}

// Job is a job of a workflow.
type Job struct {
	Workflow *Workflow
	ID       string
}

type pushFilter struct {
	Branches, Tags textList
	BranchesIgnore textList `yaml:"branches-ignore"`
}

// RunsOnPushTo reports whether a push to a branch can start the workflow.
func (w *Workflow) RunsOnPushTo(branch string) bool {
	matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, branch) }
	return w.push != nil && !slices.ContainsFunc(w.push.BranchesIgnore, matches) &&
		(len(w.push.Branches)+len(w.push.Tags) == 0 || slices.ContainsFunc(w.push.Branches, matches))
}

// textList is a list in YAML that may also be written as its only item.
type textList []string

func (l *textList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = textList{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

// workflowFile holds the keys that matter in a workflow, or in a composite action.
type workflowFile struct {
	Name     string
	On       yaml.Node
	Env      map[string]string
	Defaults runDefaults
	Jobs     map[string]workflowJob
	Runs     struct{ Steps []workflowStep }
}

type runDefaults struct {
	Run struct {
		Dir string `yaml:"working-directory"`
	}
}

type workflowJob struct {
	Uses      string
	With, Env map[string]string
	Defaults  runDefaults
	Strategy  struct{ Matrix yaml.Node }
	Steps     []workflowStep
}

type workflowStep struct {
	Uses, Run string
	Dir       string `yaml:"working-directory"`
	With, Env map[string]string
}

// readYAML decodes as much of a file as fits. A file that is missing or broken starts nothing, so it is left empty.
func (f *finder) readYAML(name string, into any) {
	data, _ := f.files.Read(name)
	_ = yaml.Unmarshal(data, into)
}

var rollcallAction = regexp.MustCompile(`uses:\s*["']?[\w-]+/rollcall@`)

// readWorkflows finds the workflows that apply something, and what they apply.
func (f *finder) readWorkflows(repository *Repository) {
	for _, name := range f.names {
		if !doublestar.MatchUnvalidated(".github/workflows/*.{yml,yaml}", name) {
			continue
		}
		if data, _ := f.files.Read(name); rollcallAction.Match(data) {
			repository.RollcallWorkflows = append(repository.RollcallWorkflows, name)
		}
		var file workflowFile
		f.readYAML(name, &file)
		workflow, isStarted := newWorkflow(name, file)
		if !isStarted {
			continue
		}
		before := len(f.applies)
		for _, id := range slices.Sorted(maps.Keys(file.Jobs)) {
			for _, a := range f.appliesOfJob(file, file.Jobs[id], scope{"github.workspace": top, "env.GITHUB_WORKSPACE": top}, 0) {
				a.job, workflow.HasUnresolvedApply = Job{Workflow: workflow, ID: id}, workflow.HasUnresolvedApply || !a.isResolved()
				f.applies = append(f.applies, a)
			}
		}
		if len(f.applies) > before {
			repository.Workflows = append(repository.Workflows, workflow)
		}
	}
}

// newWorkflow reads a workflow's triggers. isStarted is false if the workflow runs only as a part of others.
func newWorkflow(name string, file workflowFile) (w *Workflow, isStarted bool) {
	w = &Workflow{File: name, Name: cmp.Or(file.Name, name)}
	var events textList
	var filters map[string]yaml.Node
	if file.On.Decode(&events) != nil && file.On.Decode(&filters) == nil {
		events = slices.Collect(maps.Keys(filters))
	}
	for _, event := range events {
		isStarted = isStarted || event != "workflow_call"
		w.FollowsBranch = w.FollowsBranch || event != "workflow_call" && event != "issue_comment" && !strings.HasPrefix(event, "pull_request")
		if filter := filters[event]; event == "push" {
			w.push = &pushFilter{}
			_ = filter.Decode(w.push) // a push with no filter has no keys
		}
	}
	return w, isStarted
}

// scope holds the values that a workflow's file gives to expressions, by names such as matrix.environment.
type scope map[string]string

var expression = regexp.MustCompile(`(?s)\$\{\{\s*(.*?)\s*\}\}`)

func (s scope) expand(text string) string {
	return expression.ReplaceAllStringFunc(text, func(whole string) string {
		if value, isKnown := s[expression.FindStringSubmatch(whole)[1]]; isKnown {
			return value
		}
		return unknown
	})
}

// with returns s and more values, whose names get a prefix.
func (s scope) with(prefix string, values map[string]string) scope {
	wider := maps.Clone(s)
	for name, value := range values {
		wider[prefix+name] = s.expand(value)
	}
	return wider
}

// maxCallDepth limits how far reusable workflows and composite actions are followed, since they may call each other.
const maxCallDepth = 4

// appliesOfJob returns what a job applies, for every combination of its matrix.
func (f *finder) appliesOfJob(file workflowFile, job workflowJob, outer scope, depth int) (found []apply) {
	for _, combination := range combinations(job.Strategy.Matrix) {
		values := outer.with("env.", file.Env).with("matrix.", combination).with("env.", job.Env)
		commands := &script{given: map[string]*apply{}}
		f.runSteps(commands, job.Steps, cmp.Or(job.Defaults.Run.Dir, file.Defaults.Run.Dir), values, depth)
		found = append(found, commands.applies...)
		if strings.HasPrefix(job.Uses, "./") && depth < maxCallDepth {
			var called workflowFile
			f.readYAML(path.Clean(job.Uses), &called)
			for _, id := range slices.Sorted(maps.Keys(called.Jobs)) {
				found = append(found, f.appliesOfJob(called, called.Jobs[id], values.with("inputs.", job.With), depth+1)...)
			}
		}
	}
	return found
}

// maxCombinations is GitHub's limit for a matrix.
const maxCombinations = 256

// combinations expands a matrix. Where it cannot be sure of them, it returns one empty combination, which leaves the values unknown.
func combinations(matrix yaml.Node) []map[string]string {
	var axes map[string]yaml.Node
	_ = matrix.Decode(&axes) // a matrix that is an expression has no axes
	include, hasInclude := axes["include"]
	_, hasExclude := axes["exclude"]
	all := []map[string]string{{}}
	if hasInclude || hasExclude {
		var listed []map[string]string
		if len(axes) == 1 && hasInclude && include.Decode(&listed) == nil {
			return listed
		}
		return all
	}
	for _, axis := range slices.Sorted(maps.Keys(axes)) {
		var product []map[string]string
		for _, combination := range all {
			for _, item := range axes[axis].Content {
				wider := maps.Clone(combination)
				if item.Kind == yaml.ScalarNode {
					wider[axis] = item.Value
				}
				var fields map[string]string
				_ = item.Decode(&fields) // only an object has fields
				product = append(product, scope(wider).with(axis+".", fields))
			}
		}
		if len(product) > 0 && len(product) <= maxCombinations {
			all = product
		}
	}
	return all
}

var (
	applyAction = regexp.MustCompile(`^dflook/(terraform|tofu)-apply@`)
	// hcpAction applies a run whose directory is named in another step.
	hcpAction = regexp.MustCompile(`^hashicorp/tfc-workflows-github/actions/apply-run@`)
)

// runSteps follows the steps of a job or of a composite action.
func (f *finder) runSteps(commands *script, steps []workflowStep, defaultDir string, outer scope, depth int) {
	for _, step := range steps {
		values := outer.with("env.", step.Env)
		input := func(name string) string { return values.expand(step.With[name]) }
		variables := map[string]string{}
		for name, value := range values {
			if variable, isVariable := strings.CutPrefix(name, "env."); isVariable {
				variables[variable] = value
			}
		}
		switch {
		case step.Run != "":
			commands.run(values.expand(step.Run), joinPath(".", values.expand(cmp.Or(step.Dir, defaultDir))), variables)
		case strings.HasPrefix(step.Uses, "gruntwork-io/terragrunt-action@"):
			commands.run("terragrunt "+input("tg_command"), joinPath(".", input("tg_dir")), variables)
		case applyAction.MatchString(step.Uses):
			commands.applies = append(commands.applies, applyOfAction(input))
		case hcpAction.MatchString(step.Uses):
			commands.applies = append(commands.applies, apply{dir: unknown})
		case strings.HasPrefix(step.Uses, "./") && depth < maxCallDepth:
			var action workflowFile
			f.readYAML(path.Join(step.Uses, "action.yaml"), &action)
			f.readYAML(path.Join(step.Uses, "action.yml"), &action)
			f.runSteps(commands, action.Runs.Steps, "", values.with("inputs.", step.With), depth+1)
		}
	}
}

// applyOfAction reads the inputs of dflook's actions, whose paths start at the top of the repository.
func applyOfAction(input func(name string) string) apply {
	items := func(name string) []string {
		return strings.FieldsFunc(input(name), func(r rune) bool { return r == ',' || r == '\n' })
	}
	a := apply{dir: joinPath(".", input("path")), partial: input("target") != ""}
	a.selectWorkspace(input("workspace"))
	for _, name := range items("var_file") {
		a.give("var-file", top+"/"+strings.TrimSpace(name))
	}
	for _, name := range items("backend_config_file") {
		a.give("backend-config", top+"/"+strings.TrimSpace(name))
	}
	for _, assigned := range items("backend_config") {
		a.give("backend-config", strings.TrimSpace(assigned))
	}
	return a
}
