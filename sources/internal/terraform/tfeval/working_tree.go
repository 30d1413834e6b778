package tfeval

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// terragruntCache is where Terragrunt runs Terraform, in a directory whose name it derives from the source.
const terragruntCache = ".terragrunt-cache"

// Downloaded reports whether a file was put beside the repository's own by `terraform init` or by Terragrunt.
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

// WorkingTree is the files that Terraform sees: the repository, with each remote module where init puts
// it. For a Terragrunt unit, the unit's own and generated files lie over those of its source. No path leads
// out of it.
type WorkingTree struct {
	repository tree.Tree
	// mounts holds the packages, and Terragrunt's generated files, by directory.
	mounts map[string]*tfconfig.RemoteModule
	// root is the directory of the root module, and overlays those whose files lie over it, the winning one first.
	root     string
	overlays []string
}

// mount adds a package at a directory, and returns the directory of its module.
func (w *WorkingTree) mount(dir string, module *tfconfig.RemoteModule) string {
	w.mounts[dir] = module
	return path.Join(dir, module.Dir)
}

// route returns the tree that holds a path, and the path within it. id is empty for the repository.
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

// layers returns the places that a path may stand for, the winning one first.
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

// origin returns the first layer that has a path, or the path itself.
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

// IsOverlaid reports whether a Terragrunt unit has files of its own over a directory of its source.
func (w *WorkingTree) IsOverlaid(dir string) bool { return w.origin(dir) != dir }

// PackageID identifies a directory of a remote module by its content. It is empty for one that is in the
// repository, or that has the files of a Terragrunt unit over it.
func (w *WorkingTree) PackageID(dir string) string {
	if _, inner, id := w.route(dir); id != "" && !w.IsOverlaid(dir) {
		return id + "/" + inner
	}
	return ""
}
