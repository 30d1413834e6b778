package apiserver

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Rewritten returns the scalars and empty lists of a built-in object that the API server gives back in another form, or not at all,
// because it decodes them into a Go type. For example, the quantity 1000m becomes 1, and an empty value is left out.
func Rewritten(object map[string]any) []fieldpath.Path {
	decoded, ok := Decode(object)
	if !ok {
		return nil
	}
	encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(decoded)
	if err != nil {
		return nil
	}
	// The server moves a Secret's stringData into its data.
	delete(encoded, "stringData")
	var paths []fieldpath.Path
	var compare func(sent any, path fieldpath.Path)
	compare = func(sent any, path fieldpath.Path) {
		switch content := sent.(type) {
		case nil:
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(content)) {
				compare(content[name], path.Child(name))
			}
		case []any:
			// The server's storage does not tell an empty list from none.
			if len(content) == 0 {
				paths = append(paths, path)
			}
			for i, item := range content {
				compare(item, append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i}))
			}
		default:
			if returned, found := path.Get(encoded); !found || drift.Text(returned) != drift.Text(sent) {
				paths = append(paths, path)
			}
		}
	}
	compare(object, nil)
	return paths
}
