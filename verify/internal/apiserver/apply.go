package apiserver

import (
	"errors"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/rollcall/rollcall/internal/nested"
)

// Conflict is a field that a server-side apply would change, and that another field manager owns.
type Conflict struct {
	// Field is the path as the API server spells it, such as .spec.replicas.
	Field, Manager string
}

var conflictingManager = regexp.MustCompile(`^conflict with "([^"]*)"`)

// Apply returns what the API server does with a server-side apply by a field manager. write.Object is what the manager
// sends, and write.Definition must be set. Stored is the result of an apply that forces conflicts.
func Apply(write Write, manager string) Response {
	sent := checkSchema(write)
	// Unlike other writes, an apply is refused for these.
	var refused []Violation
	for _, path := range sent.Dropped {
		refused = append(refused, Violation{Path: path, Rule: "is not a field of this kind"})
	}
	for _, path := range sent.Repeated {
		refused = append(refused, Violation{Path: path, Rule: "is in the list twice"})
	}
	var conflicts []Conflict
	if write.Object = sent.Stored; write.Old != nil && len(refused) == 0 {
		// If the merge fails, the object has a value of the wrong type, which Review names.
		if merged, found, err := merge(write, manager); err == nil {
			write.Object, conflicts = merged, found
		}
	}
	response := Review(write)
	response.Violations, response.Conflicts = append(refused, response.Violations...), conflicts
	return response
}

// merge merges write.Object into write.Old with the server's own library.
func merge(write Write, manager string) (result map[string]any, conflicts []Conflict, err error) {
	types, err := managedfields.NewTypeConverter(write.Definition.Schemas, true)
	if err != nil {
		return nil, nil, err
	}
	live, sent := &unstructured.Unstructured{Object: nested.Clone(write.Old)}, &unstructured.Unstructured{Object: nested.Clone(write.Object)}
	kind := sent.GroupVersionKind()
	live.SetGroupVersionKind(kind)
	sent.SetManagedFields(nil)
	server, err := managedfields.NewDefaultCRDFieldManager(types, oneVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, nil, err
	}
	merged, err := server.Apply(live.DeepCopy(), sent.DeepCopy(), manager, false)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsConflict(err) {
		for _, cause := range status.ErrStatus.Details.Causes {
			if match := conflictingManager.FindStringSubmatch(cause.Message); match != nil {
				conflicts = append(conflicts, Conflict{Field: cause.Field, Manager: match[1]})
			}
		}
		merged, err = server.Apply(live, sent, manager, true)
	}
	if err != nil {
		return nil, nil, err
	}
	result, err = runtime.DefaultUnstructuredConverter.ToUnstructured(merged)
	return result, conflicts, err
}

// oneVersion takes an object to be the same at each API version, since only the server can convert between them.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) ConvertToVersion(object runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return object, nil
}
