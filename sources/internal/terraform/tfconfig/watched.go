package tfconfig

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// NamedPaths returns the directories of a root and of its local modules, and the charts and files that their code
// names. code holds the files of those modules.
//
// A chart's path often passes through variables, locals and for_each before it reaches a release, and the real apply
// may have inputs that select another chart than rollcall's inputs do. So every string that names an existing path
// counts, wherever it is in the code.
func NamedPaths(files tree.Tree, root string, code []*File) evidence.Paths {
	w := pathCollector{files: files, root: root, seen: map[string]bool{}, paths: []string{root}}
	w.add(root)
	for _, f := range code {
		dir := path.Dir(f.Path)
		w.add(dir)
		w.add(f.Path)
		for _, template := range templates(f) {
			w.addNamed(dir, template)
		}
	}
	slices.Sort(w.paths)
	var outermost evidence.Paths
	for _, name := range w.paths {
		if !outermost.Has(name) {
			outermost = append(outermost, name)
		}
	}
	return outermost
}

// ChartPaths returns a local chart's directory, with the targets of its symbolic links and its file:// dependencies.
func ChartPaths(files tree.Tree, dir string) []string {
	w := pathCollector{files: files, seen: map[string]bool{}}
	w.add(dir)
	return w.paths
}

// pathCollector collects existing paths, following symbolic links and the local dependencies of charts.
type pathCollector struct {
	files tree.Tree
	root  string
	seen  map[string]bool
	paths []string
}

func (w *pathCollector) add(name string) {
	resolved, err := w.files.Resolve(name)
	if err != nil || w.seen[name] {
		return
	}
	w.seen[name], w.paths = true, append(w.paths, name, resolved)
	_ = tree.Walk(w.files, name, func(relative string, entry tree.Entry) error { // a file has nothing to walk
		if entry.Link {
			if target, err := w.files.Resolve(path.Join(name, relative)); err == nil {
				w.paths = append(w.paths, target)
			}
		}
		if entry.Name == "Chart.yaml" || entry.Name == "requirements.yaml" {
			w.addDependencies(path.Join(name, relative))
		}
		return nil
	})
}

func (w *pathCollector) addDependencies(chartFile string) {
	var metadata chart.Metadata
	data, err := w.files.Read(chartFile)
	if err != nil || !strings.Contains(string(data), "file:") || yaml.Unmarshal(data, &metadata) != nil {
		return
	}
	for _, dependency := range metadata.Dependencies {
		if dependency != nil && strings.HasPrefix(dependency.Repository, "file://") {
			w.add(path.Join(path.Dir(chartFile), strings.TrimPrefix(dependency.Repository, "file://")))
		}
	}
}

// rooted is a prefix that marks a path as relative to the top of the repository, and not to the root module.
const rooted = "\x00"

// addNamed adds the path that a string in the code of dir names. A string counts as a path if it starts with
// path.module, path.root or path.cwd, or if it contains "../".
func (w *pathCollector) addNamed(dir string, template *hclsyntax.TemplateExpr) {
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"path": cty.ObjectVal(map[string]cty.Value{
		"module": cty.StringVal(rooted + dir), "root": cty.StringVal(rooted + w.root), "cwd": cty.StringVal(rooted + w.root),
	})}}
	text := ""
	for _, part := range template.Parts {
		value, diagnostics := part.Value(scope)
		if diagnostics.HasErrors() || value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
			// The rest of the path is computed, so any file in the directory may be meant.
			text = text[:strings.LastIndex(text, "/")+1]
			break
		}
		text += value.AsString()
	}
	if glob := strings.IndexAny(text, "*?"); glob >= 0 {
		text = text[:strings.LastIndex(text[:glob], "/")+1]
	}
	name, isRooted := strings.CutPrefix(text, rooted)
	if !isRooted {
		if !strings.Contains(text, "../") {
			return
		}
		name = path.Join(w.root, text)
	}
	// Skip a path that only leads up to a parent directory, such as "../", since it does not say which files are used.
	name = path.Clean(name)
	if !(evidence.Paths{name}).Has(dir) && !(evidence.Paths{name}).Has(w.root) {
		w.add(name)
	}
}

// templates returns every string in a file, parsed as a template.
func templates(f *File) []*hclsyntax.TemplateExpr {
	var found []*hclsyntax.TemplateExpr
	collect := func(root hclsyntax.Node) {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			if template, ok := node.(*hclsyntax.TemplateExpr); ok {
				found = append(found, template)
			}
			return nil
		})
	}
	if body, ok := f.Body.(*hclsyntax.Body); ok {
		collect(body)
		return found
	}
	decoder := json.NewDecoder(strings.NewReader(string(f.Bytes)))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, ok := token.(string); ok {
			if expression, diagnostics := hclsyntax.ParseTemplate([]byte(text), f.Path, hcl.InitialPos); !diagnostics.HasErrors() {
				collect(expression)
			}
		}
	}
	return found
}
