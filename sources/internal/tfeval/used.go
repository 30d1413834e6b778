package tfeval

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// watch records a path, and where it leads if it is a link.
func (f *files) watch(list *[]string, name string) {
	if outside(name) || f.tree.holds(name) {
		return
	}
	*list = append(*list, name)
	if target, err := f.tree.Resolve(name); err == nil && target != name {
		*list = append(*list, target)
	}
}

// Watch implements expr.Files.
func (f *files) Watch(v, pattern value.Value) {
	p := f.locate(v)
	text, known := pattern.Text()
	if !pattern.IsNull() && (!known || !p.exact) {
		p = repoPath{name: path.Join(p.name, "*")}
	}
	switch {
	case v.IsNull() || outside(p.name) || f.tree.holds(p.name):
	case !p.exact:
		f.used.Patterns = append(f.used.Patterns, p.name)
	case known:
		f.used.Globs = append(f.used.Globs, path.Join(globEscapes.Replace(p.name), text))
	default:
		f.watch(&f.used.Paths, p.name)
	}
}

func (f *files) sorted() Used {
	tidy := func(list []string) []string {
		slices.Sort(list)
		return slices.Compact(list)
	}
	return Used{
		Modules: tidy(f.used.Modules), Paths: tidy(f.used.Paths),
		Patterns: tidy(f.used.Patterns), Globs: tidy(f.used.Globs),
	}
}

// layers returns the directories whose files make up dir, the winning one last. Terragrunt copies a
// unit's files over its source.
func (f *files) layers(dir string) []string {
	if dir == f.root && f.unit != f.root {
		return []string{dir, f.unit}
	}
	return []string{dir}
}

// overlaid keeps the last of the paths that share a base name, and sorts by that name.
func overlaid(names []string) []string {
	byBase := map[string]string{}
	for _, name := range names {
		byBase[path.Base(name)] = name
	}
	names = nil
	for _, base := range sortedKeys(byBase) {
		names = append(names, byBase[base])
	}
	return names
}

func (f *files) sourceFiles(dir string, tofu bool) ([]string, error) {
	var all []string
	for _, layer := range f.layers(dir) {
		f.watch(&f.used.Modules, layer)
		names, err := tfconfig.SourceFiles(f.tree, layer, tofu)
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
	}
	for _, name := range all {
		f.watch(&f.used.Paths, name)
	}
	return overlaid(all), nil
}

// autoVarFiles lists the var files that Terraform loads unasked, in its order.
func (f *files) autoVarFiles() []string {
	var standard, auto []string
	for _, layer := range f.layers(f.root) {
		glob := path.Join(globEscapes.Replace(layer), "{terraform,*.auto}.tfvars{,.json}")
		f.used.Globs = append(f.used.Globs, glob)
		entries, _ := f.tree.List(layer)
		for _, entry := range entries {
			switch stem := strings.TrimSuffix(entry.Name, ".json"); {
			case entry.Dir:
			case stem == "terraform.tfvars":
				standard = append(standard, path.Join(layer, entry.Name))
			case strings.HasSuffix(stem, ".auto.tfvars"):
				auto = append(auto, path.Join(layer, entry.Name))
			}
		}
	}
	return append(overlaid(standard), overlaid(auto)...)
}

// chart watches the local chart that a resource's arguments name, and returns its path.
func (f *files) chart(arguments map[string]Argument) string {
	chart, ok := arguments["chart"]
	if !ok || chart.Value.IsNull() {
		return ""
	}
	p := f.locate(chart.Value)
	if repository := arguments["repository"].Value; !repository.IsNull() {
		name, known := chart.Value.Text()
		if dir := f.locate(repository); known && dir.exact && tree.Exists(f.tree, path.Join(dir.name, name)) {
			p.name = path.Join(dir.name, name)
		}
	}
	if outside(p.name) {
		return ""
	}
	if !p.exact {
		if !strings.Contains(p.name, ":") && !f.tree.holds(p.name) {
			f.used.Patterns = append(f.used.Patterns, p.name+"/*")
		}
		return ""
	}
	if _, seen := f.charts[p.name]; !seen {
		archive := strings.HasSuffix(p.name, ".tgz") && tree.Exists(f.tree, p.name)
		f.charts[p.name] = archive || tree.Exists(f.tree, path.Join(p.name, "Chart.yaml"))
		if f.charts[p.name] && !f.tree.holds(p.name) {
			f.used.Paths = append(f.used.Paths, tfconfig.ChartPaths(f.tree, p.name)...)
		}
	}
	if !f.charts[p.name] {
		return ""
	}
	return p.name
}
