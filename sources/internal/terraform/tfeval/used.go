package tfeval

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// watch records a path, and where it leads if it is a link.
func (f *files) watch(list *[]string, name string) {
	for _, layer := range f.inRepository(name) {
		*list = append(*list, layer)
		if target, err := f.tree.repository.Resolve(layer); err == nil && target != layer {
			*list = append(*list, target)
		}
	}
}

func (f *files) watchPattern(list *[]string, pattern string) {
	*list = append(*list, f.inRepository(pattern)...)
}

// inRepository returns the paths of the repository that a path of the working tree may stand for.
func (f *files) inRepository(name string) []string {
	return slices.DeleteFunc(f.tree.layers(name), func(layer string) bool { return outside(layer) || Downloaded(layer) })
}

// Watch implements expr.Files.
func (f *files) Watch(v, pattern value.Value) {
	p := f.locate(v)
	text, known := pattern.Text()
	if !pattern.IsNull() && (!known || !p.exact) {
		p = repoPath{name: path.Join(p.name, "*")}
	}
	switch {
	case v.IsNull():
	case !p.exact:
		f.watchPattern(&f.used.Patterns, p.name)
	case known:
		f.watchGlob(p.name, text)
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
		Patterns: tidy(f.used.Patterns), Globs: tidy(f.used.Globs), Anywhere: f.used.Anywhere,
	}
}

func (f *files) watchGlob(dir, pattern string) {
	for _, layer := range f.inRepository(dir) {
		f.used.Globs = append(f.used.Globs, path.Join(globEscapes.Replace(layer), pattern))
	}
}

// sourceFiles returns a module's Terraform files, each by the name that it has where it comes from.
func (f *files) sourceFiles(dir string, tofu bool) ([]string, error) {
	f.watch(&f.used.Modules, dir)
	names, err := tfconfig.SourceFiles(f.tree, dir, tofu)
	for i, name := range names {
		names[i] = f.tree.origin(name)
		f.watch(&f.used.Paths, names[i])
	}
	return names, err
}

// autoVarFiles lists the var files that Terraform loads unasked, in its order.
func (f *files) autoVarFiles() []string {
	var standard, auto []string
	f.watchGlob(f.root, "{terraform,*.auto}.tfvars{,.json}")
	entries, _ := f.tree.List(f.root) // reading the root's code has reported any error
	for _, entry := range entries {
		switch stem := strings.TrimSuffix(entry.Name, ".json"); {
		case entry.Dir:
		case stem == "terraform.tfvars":
			standard = append(standard, path.Join(f.root, entry.Name))
		case strings.HasSuffix(stem, ".auto.tfvars"):
			auto = append(auto, path.Join(f.root, entry.Name))
		}
	}
	slices.Sort(standard)
	slices.Sort(auto)
	names := slices.Concat(standard, auto)
	for i, name := range names {
		names[i] = f.tree.origin(name)
	}
	return names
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
		if !strings.Contains(p.name, ":") {
			f.watchPattern(&f.used.Patterns, p.name+"/*")
		}
		return ""
	}
	if _, seen := f.charts[p.name]; !seen {
		archive := strings.HasSuffix(p.name, ".tgz") && tree.Exists(f.tree, p.name)
		_, err := f.tree.Resolve(path.Join(p.name, "Chart.yaml"))
		f.charts[p.name] = archive || err == nil || errors.As(err, new(*tree.UnreachableError))
		if f.charts[p.name] {
			for _, name := range append(tfconfig.ChartPaths(f.tree, p.name), p.name) {
				f.watchPattern(&f.used.Paths, name)
			}
		}
	}
	if !f.charts[p.name] {
		return ""
	}
	return p.name
}
