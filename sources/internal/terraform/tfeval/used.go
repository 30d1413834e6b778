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

// Used lists the files that the configuration uses, or would use if they existed. Paths are relative to the top of the
// repository, and each list is sorted.
type Used struct {
	// Modules holds the directories of modules. The Terraform files in them count as used, but their other files do not.
	Modules []string
	// Paths holds files and directories. Everything in such a directory counts as used.
	Paths []string
	// Patterns holds the paths that are partly unknown, with a * for each hole. A * matches any text, even a slash.
	Patterns []string
	// Globs holds patterns in the syntax of fileset.
	Globs []string
	// HasUnknownPath means that any file may be used, because the path of a file comes from a variable whose value rollcall
	// lacks.
	HasUnknownPath bool
	// HasUnknownChart means that a release may have a local chart whose path is not known, or is only partly known.
	HasUnknownChart bool
	// HasChartFromVariable means that any chart may be used, because a release has no repository, and the path of its chart
	// comes from a variable whose value rollcall lacks.
	HasChartFromVariable bool
}

// Has reports whether a change to a file may change the result. A git submodule counts as one file.
func (u Used) Has(name string) bool {
	matches := func(pattern string) bool { return matchesPattern(pattern, name) }
	globs := func(glob string) bool { return matchesGlob(glob, name) }
	return tfconfig.IsSource(name) && hasSorted(u.Modules, path.Dir(name)) || u.hasPathAround(name) ||
		slices.ContainsFunc(u.Patterns, matches) || slices.ContainsFunc(u.Globs, globs) || u.LeadsInto(name)
}

// hasPathAround reports whether Paths has a file, or a directory above it.
func (u Used) hasPathAround(name string) bool {
	for end := len(name); end >= 0; end = strings.LastIndexByte(name[:end], '/') {
		if hasSorted(u.Paths, name[:end]) {
			return true
		}
	}
	return false
}

// LeadsInto reports whether anything that is used lies within a directory, such as a git submodule.
func (u Used) LeadsInto(dir string) bool {
	prefix := dir + "/"
	return slices.ContainsFunc([][]string{u.Modules, u.Paths, u.Patterns, u.Globs}, func(list []string) bool {
		first, _ := slices.BinarySearch(list, prefix)
		return hasSorted(list, dir) || first < len(list) && strings.HasPrefix(list[first], prefix)
	})
}

func hasSorted(list []string, entry string) bool {
	_, found := slices.BinarySearch(list, entry)
	return found
}

// watch adds a path to one of the lists in Used. If the path is a symbolic link, it adds the link's target too.
func (f *files) watch(list *[]string, name string) {
	for _, layer := range f.inRepository(name) {
		*list = append(*list, layer)
		if target, err := f.tree.repository.Resolve(layer); err == nil && target != layer {
			*list = append(*list, target)
		}
	}
}

// watchPattern adds a path or pattern to one of the lists in Used, without following symbolic links.
func (f *files) watchPattern(list *[]string, pattern string) {
	*list = append(*list, f.inRepository(pattern)...)
}

// inRepository returns the paths in the repository that a path in the working tree may refer to. It leaves out
// downloaded files.
func (f *files) inRepository(name string) []string {
	return slices.DeleteFunc(f.tree.layers(name), func(layer string) bool { return outside(layer) || Downloaded(layer) })
}

// Watch implements expr.Files.
func (f *files) Watch(v, pattern value.Value) {
	p := f.resolve(v)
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

// usedFiles returns the files that were recorded as used, sorted and without duplicates.
func (f *files) usedFiles() Used {
	tidy := func(list []string) []string {
		slices.Sort(list)
		return slices.Compact(list)
	}
	return Used{
		Modules: tidy(f.used.Modules), Paths: tidy(f.used.Paths),
		Patterns: tidy(f.used.Patterns), Globs: tidy(f.used.Globs),
		HasUnknownPath: f.used.HasUnknownPath, HasUnknownChart: f.used.HasUnknownChart, HasChartFromVariable: f.used.HasChartFromVariable,
	}
}

func (f *files) watchGlob(dir, pattern string) {
	for _, layer := range f.inRepository(dir) {
		f.used.Globs = append(f.used.Globs, path.Join(globEscapes.Replace(layer), pattern))
	}
}

// sourceFiles returns a module's Terraform files, and records them as used. A file that comes from a Terragrunt unit is
// named by its path in the unit, and not by its path in the unit's source.
func (f *files) sourceFiles(dir string, tofu bool) ([]string, error) {
	f.watch(&f.used.Modules, dir)
	names, err := tfconfig.SourceFiles(f.tree, dir, tofu)
	for i, name := range names {
		names[i] = f.tree.origin(name)
		f.watch(&f.used.Paths, names[i])
	}
	return names, err
}

// autoVarFiles lists the var files that Terraform loads automatically, in the order in which it loads them.
func (f *files) autoVarFiles() []string {
	var standard, auto []string
	f.watchGlob(f.root, "{terraform,*.auto}.tfvars{,.json}")
	entries, _ := f.tree.List(f.root) // reading the root's code has reported any error
	for _, entry := range entries {
		stem := strings.TrimSuffix(entry.Name, ".json")
		switch {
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

// localChart returns the path of the local chart that a resource's arguments name, and records the chart's files as
// used. It returns "" if the chart is not local or its path is unknown.
func (f *files) localChart(arguments map[string]Argument) string {
	chart, ok := arguments["chart"]
	if !ok || chart.Value.IsNull() {
		return ""
	}
	p := f.resolve(chart.Value)
	isURL, isKnown := strings.Contains(p.name, ":"), p.exact
	repository := arguments["repository"].Value
	text, isText := repository.Text()
	hasRepository := !repository.IsNull() && (!isText || text != "") // the provider takes an empty one for none
	if hasRepository {
		name, known := chart.Value.Text()
		dir := f.resolve(repository)
		if known && dir.exact && tree.Exists(f.tree, path.Join(dir.name, name)) {
			p.name = path.Join(dir.name, name)
		}
		isURL, isKnown = isURL || strings.Contains(dir.name, ":"), isKnown && dir.exact
	} else if f.dependsOnMissingVariable(p, chart.Value) {
		f.used.HasChartFromVariable = true
	}
	f.used.HasUnknownChart = f.used.HasUnknownChart || !isKnown && !isURL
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
			for _, name := range slices.Concat(f.tree.ChartPaths(p.name), []string{p.name}) {
				f.watchPattern(&f.used.Paths, name)
			}
		}
	}
	if !f.charts[p.name] {
		return ""
	}
	return p.name
}
