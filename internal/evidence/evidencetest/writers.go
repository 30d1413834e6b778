package evidencetest

import (
	"bytes"

	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// EditAtomic is like Edit, for a patch to a map that the API server treats as one value, such as a Service's selector.
// atomic is the path of that map, and the manager becomes the owner of all of it.
func (w *World) EditAtomic(ref evidence.Ref, manager, patch string, atomic ...any) {
	w.Mutate(ref, patch)
	whole := smd.NewSet(smd.MakePathOrDie(atomic...))
	entries := w.metadata(ref).ManagedFields
	for i, entry := range entries {
		owned := smd.NewSet()
		must(owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())))
		entries[i].FieldsV1 = fieldsV1(owned.RecursiveDifference(whole))
	}
	setManagedFields(w.live[ref], append(entries, managedFields(manager, Edited, whole)))
}

// SetControllingResource records the result of looking for a custom resource that entitles a field manager to write to an object.
func (w *World) SetControllingResource(ref evidence.Ref, manager string, found evidence.ControllingResource) {
	w.live[ref].ControllingResources = map[string]evidence.ControllingResource{manager: found}
}

// AddPartial adds to the state a resource that owns one field of an object.
func (w *World) AddPartial(address string, ref evidence.Ref, path string) {
	w.State.PartialResources = append(w.State.PartialResources, evidence.PartialResource{
		Address: address, Object: ref, Manager: "Terraform", Paths: []fieldpath.Path{fieldpath.MustParse(path)},
	})
}
