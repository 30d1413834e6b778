package tfeval

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// terragruntCache is where Terragrunt runs Terraform, in a directory whose name it derives from the source.
const terragruntCache = ".terragrunt-cache"

// Downloaded reports whether a path is in a directory that `terraform init` or Terragrunt fills, instead of being one of
// the repository's own files.
func Downloaded(name string) bool {
	name = "/" + name + "/"
	return strings.Contains(name, "/.terraform/") || strings.Contains(name, "/"+terragruntCache+"/")
}

// DisplayPath returns a path as a message shows it, without the directory that Terragrunt copies a unit's source into.
func DisplayPath(name string) string {
	if _, inSource, found := strings.Cut(name, "/"+terragruntCache+"/source/"); found {
		return inSource + " of the unit's source"
	}
	return name
}

// WorkingTree is the set of files that Terraform sees: the repository, with each remote module where `terraform init`
// would put it. For a Terragrunt unit, the unit's own files and its generated files are overlaid on the files of its
// source. Nothing outside these files can be read through it.
type WorkingTree struct {
	repository tree.Tree
	// mounts holds the downloaded module packages and Terragrunt's generated files, by the directory in which they
	// appear.
	mounts map[string]*tfconfig.RemoteModule
	// root is the directory of the root module. overlays holds the directories whose files are overlaid on root, highest
	// precedence first.
	root     string
	overlays []string
	// chartPaths caches the results of ChartPaths.
	chartPaths parallel.Memo[string, []string]
}

// mount makes a module package appear at a directory, and returns the directory of the module within the package.
func (w *WorkingTree) mount(dir string, module *tfconfig.RemoteModule) string {
	w.mounts[dir] = module
	return path.Join(dir, module.Dir)
}

// route returns the tree that holds a path, the path within that tree, and the ID of the module package. The ID is empty
// for the repository.
func (w *WorkingTree) route(name string) (files tree.Tree, inner, id string) {
	if outside(name) {
		return tree.Memory{}, name, ""
	}
	for dir := name; Downloaded(dir); dir = path.Dir(dir) {
		if module := w.mounts[dir]; module != nil {
			return module.Files, relative(dir, name), module.ID
		}
	}
	return w.repository, name, ""
}

// layers returns every location that a path may refer to, highest precedence first: the path in each overlay, and then
// the path itself.
func (w *WorkingTree) layers(name string) []string {
	var layers []string
	if len(w.overlays) > 0 {
		if rest := relative(w.root, name); !outside(name) && !outside(rest) {
			for _, overlay := range w.overlays {
				layers = append(layers, path.Join(overlay, rest))
			}
		}
	}
	return append(layers, name)
}

// origin returns the location that a path really refers to: the first overlay that has the path, or else the path
// itself.
func (w *WorkingTree) origin(name string) string {
	layers := w.layers(name)
	for _, layer := range layers[:len(layers)-1] {
		if files, inner, _ := w.route(layer); tree.Exists(files, inner) {
			return layer
		}
	}
	return name
}

// Read implements tree.Tree.
func (w *WorkingTree) Read(name string) ([]byte, error) {
	files, inner, _ := w.route(w.origin(name))
	return files.Read(inner)
}

// Resolve implements tree.Tree.
func (w *WorkingTree) Resolve(name string) (string, error) {
	name = w.origin(name)
	files, inner, _ := w.route(name)
	resolved, err := files.Resolve(inner)
	if Downloaded(name) {
		return name, err
	}
	return resolved, err
}

// List implements tree.Tree.
func (w *WorkingTree) List(dir string) (entries []tree.Entry, err error) {
	for _, layer := range w.layers(dir) {
		var more []tree.Entry
		files, inner, _ := w.route(layer)
		more, err = files.List(inner)
		for i := range more {
			more[i].Link = more[i].Link || layer != dir
		}
		if entries == nil {
			entries = more
			continue
		}
		entries = slices.Concat(entries, more)
		slices.SortStableFunc(entries, func(a, b tree.Entry) int { return strings.Compare(a.Name, b.Name) })
		entries = slices.CompactFunc(entries, func(a, b tree.Entry) bool { return a.Name == b.Name })
	}
	if len(entries) > 0 {
		return entries, nil
	}
	return nil, err
}

// ChartPaths returns what tfconfig.ChartPaths does for a chart in this tree. The caller must not change it.
func (w *WorkingTree) ChartPaths(dir string) []string {
	paths, _ := w.chartPaths.Get(dir, func() ([]string, error) { return tfconfig.ChartPaths(w, dir), nil })
	return paths
}

// IsOverlaid reports whether a Terragrunt unit overlays files of its own on a directory of its source.
func (w *WorkingTree) IsOverlaid(dir string) bool { return w.origin(dir) != dir }

// PackageID identifies a directory of a remote module by its content. It returns "" for a directory that is in the
// repository, or on which a Terragrunt unit overlays its files.
func (w *WorkingTree) PackageID(dir string) string {
	if _, inner, id := w.route(dir); id != "" && !w.IsOverlaid(dir) {
		return id + "/" + inner
	}
	return ""
}
