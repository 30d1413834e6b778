package layout

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
)

// unknown stands for a part of a command whose value is known only when it runs, such as a secret.
const unknown = "\uFFFD"

// apply is a command that applies a root, with what the commands before it gave Terraform. Any text in it may hold unknown.
type apply struct {
	dir string
	Inputs
	// recursive means that Terragrunt applies every unit under dir. partial means that -target limits the apply.
	recursive, partial bool
	job                Job
	inAtlantis         bool
}

// isResolved reports whether the directory and all the inputs are known.
func (a apply) isResolved() bool {
	all := slices.Concat(a.VarFiles, a.BackendConfig, []string{a.dir, a.TerraformWorkspace})
	return !strings.Contains(strings.Join(all, ""), unknown)
}

// covers reports whether the command is certain to apply all of a deployment.
func (a apply) covers(d Deployment) bool {
	isThere := a.dir == d.Dir || a.recursive && isWithin(d.Dir, a.dir)
	return isThere && !a.partial && a.isResolved() && a.TerraformWorkspace == d.TerraformWorkspace &&
		slices.Equal(a.BackendConfig, d.BackendConfig) && slices.Equal(a.VarFiles, d.VarFiles)
}

// give adds a value of -var-file or -backend-config. It drops an assignment that could hold a credential.
func (a *apply) give(option, value string) {
	key, _, isAssignment := strings.Cut(value, "=")
	add := func(list []string, value string) []string {
		if slices.Contains(list, value) {
			return list
		}
		return append(slices.Clip(list), value)
	}
	switch {
	case option == "var-file":
		a.VarFiles = add(a.VarFiles, relativeTo(a.dir, joinPath(a.dir, value)))
	case option != "backend-config":
	case !isAssignment:
		a.BackendConfig = add(a.BackendConfig, relativeTo(a.dir, joinPath(a.dir, value)))
	case backend.IsPlainLocation(key):
		a.BackendConfig = add(a.BackendConfig, value)
	}
}

// selectWorkspace sets the CLI workspace, which is left empty for the default one.
func (a *apply) selectWorkspace(name string) {
	if a.TerraformWorkspace = name; name == "default" {
		a.TerraformWorkspace = ""
	}
}

// top stands for the checkout's directory on the runner.
const top = "/CHECKOUT"

// joinPath returns the path in the repository that a name has when seen from dir, or unknown.
func joinPath(dir, name string) string {
	joined := path.Join(dir, name)
	if rest, isFromTop := strings.CutPrefix(name, top); isFromTop {
		joined = path.Join(".", rest)
	} else if path.IsAbs(name) || strings.Contains(dir+name, unknown) {
		return unknown
	}
	if !filepath.IsLocal(joined) {
		return unknown
	}
	return joined
}

// relativeTo returns a path in the repository as it is seen from dir.
func relativeTo(dir, name string) string {
	relative, _ := filepath.Rel(dir, name) // both start at the top
	return filepath.ToSlash(relative)
}

// script follows the shell commands of one job.
type script struct {
	// given holds what Terraform has been given so far in each directory.
	given   map[string]*apply
	applies []apply
}

var (
	separator     = regexp.MustCompile(`&&|\|\||[;|\n()]`)
	substitution  = regexp.MustCompile("\\$\\([^)]*\\)|`[^`]*`")
	shellVariable = regexp.MustCompile(`\$(?:\{(\w+)([^}]*)\}|(\w+))`)
	assignment    = regexp.MustCompile(`^(\w+)=(.*)$`)
	// prefixWords may stand before a command without changing what it does.
	prefixWords = []string{"if", "then", "else", "do", "!", "{", "time", "exec", "env", "export", "sudo"}
	// optionsWithValue are the options that matter here, and whose value may be the next word.
	optionsWithValue = []string{"var-file", "backend-config", "var", "target", "working-dir", "terragrunt-working-dir"}
)

// run follows the lines of one step. It may change variables.
func (s *script) run(lines, dir string, variables map[string]string) {
	lines = substitution.ReplaceAllString(strings.ReplaceAll(lines, "\\\n", " "), unknown)
	for _, line := range separator.Split(lines, -1) {
		line = shellVariable.ReplaceAllStringFunc(line, func(reference string) string {
			parts := shellVariable.FindStringSubmatch(reference)
			if value, isSet := variables[parts[1]+parts[3]]; isSet && parts[2] == "" {
				return value
			}
			return unknown
		})
		words, _ := shellwords.Parse(line) // a line that does not parse is part of a longer text, and gives no words
		for ; len(words) > 0; words = words[1:] {
			if parts := assignment.FindStringSubmatch(words[0]); parts != nil {
				variables[parts[1]] = parts[2]
			} else if !slices.Contains(prefixWords, words[0]) {
				break
			}
		}
		if len(words) < 2 {
			continue
		}
		switch path.Base(words[0]) {
		case "cd", "pushd":
			dir = joinPath(dir, words[1])
		case "terraform", "tofu", "terragrunt":
			s.terraform(words[1:], dir, variables["TF_WORKSPACE"])
		case "make", "task", "just":
			if slices.ContainsFunc(words, terraformGoal.MatchString) {
				s.applies = append(s.applies, apply{dir: unknown})
			}
		}
	}
}

// terraformGoal matches a goal of make that probably applies something.
var terraformGoal = regexp.MustCompile(`^([\w-]+[-_:])?apply([-_:][\w-]+)?$`)

// terraform follows one command of Terraform, OpenTofu or Terragrunt.
func (s *script) terraform(arguments []string, dir, workspace string) {
	var words []string
	var options [][2]string
	flags := map[string]bool{}
	for i := 0; i < len(arguments); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arguments[i], "-"), "=")
		if !strings.HasPrefix(arguments[i], "-") {
			words = append(words, arguments[i])
			continue
		}
		if !hasValue && slices.Contains(optionsWithValue, name) && i+1 < len(arguments) {
			i++
			value = arguments[i]
		}
		if name == "chdir" || strings.HasSuffix(name, "working-dir") {
			dir = joinPath(dir, value)
		}
		options, flags[name] = append(options, [2]string{name, value}), true
	}
	a := s.given[dir]
	// A second init in one directory is for another environment.
	if a == nil || slices.Contains(words, "init") && flags["backend-config"] && len(a.BackendConfig) > 0 {
		a = &apply{dir: dir}
		s.given[dir] = a
	}
	if flags["var-file"] {
		a.VarFiles = nil
	}
	for _, option := range options {
		a.give(option[0], option[1])
	}
	if len(words) > 2 && words[0] == "workspace" && (words[1] == "select" || words[1] == "new") {
		a.selectWorkspace(words[2])
	}
	if workspace != "" {
		a.selectWorkspace(workspace)
	}
	a.partial = a.partial || flags["target"]
	if slices.Contains(words, "apply") && !flags["destroy"] {
		a.recursive = flags["all"] || words[0] == "run-all"
		s.applies, a.partial = append(s.applies, *a), false
	}
}
