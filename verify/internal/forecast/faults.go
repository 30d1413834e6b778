package forecast

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Faults is what goes wrong when the apply writes one object. It holds no values. Its paths give list items by key.
type Faults struct {
	Ref    evidence.Ref
	IsHook bool

	// The first five make the apply fail.

	Violations []apiserver.Violation
	// Conflicts is empty if the resource forces conflicts.
	Conflicts  []apiserver.Conflict
	PatchFails bool
	// Rejected lists the provider's own rules that the object breaks. Each completes a sentence about the object.
	Rejected []string
	// Inconsistent lists the fields that come back in another form than the provider planned. Its paths give list items by index.
	Inconsistent []fieldpath.Path

	// Dropped lists the fields that the commit sets and the API server discards, because the kind does not have them.
	Dropped []fieldpath.Path
	// Lost lists the fields that the manifest declares, and that the patch removes or does not write.
	Lost []fieldpath.Path
	// LeftOver lists the fields that the commit removes, and that stay.
	LeftOver  []fieldpath.Path
	BadImages []fieldpath.Path
}

func (f Faults) isEmpty() bool {
	fails := f.PatchFails || len(f.Violations)+len(f.Conflicts)+len(f.Rejected)+len(f.Inconsistent) > 0
	return !fails && len(f.Dropped)+len(f.Lost)+len(f.LeftOver)+len(f.BadImages) == 0
}

func (o *Outcome) reviewCreation(ref evidence.Ref) {
	o.addFaults(ref, o.creation(ref, o.After.Body(ref)))
}

// reviewHook adds the faults of a hook, which Helm creates anew for each run. verify does not look for unknown fields in hooks.
func (o *Outcome) reviewHook(ref evidence.Ref) {
	w := o.creation(ref, o.HookRenders.After.Body(ref))
	faults := o.certainFaults(ref, o.HookRenders, w)
	faults.IsHook, faults.Dropped = true, nil
	if !faults.isEmpty() {
		o.Faults = append(o.Faults, faults)
	}
}

// addFaults adds the faults of a write to an object of the manifest.
func (o *Outcome) addFaults(ref evidence.Ref, w write) {
	if o.After[ref] == nil || o.After[ref].Partial && !w.isPatch {
		return
	}
	faults := o.certainFaults(ref, o.Renders, w)
	o.removeAccepted(&faults)
	if o.Unit.Tool.MissingForceSetting != "" {
		faults.Conflicts = w.Conflicts
	}
	faults.PatchFails, faults.Rejected = w.patchFails, o.rejectedManifest(ref)
	planned := fieldpath.LookupOf(o.change(ref).Fields(), func(f change.Field) fieldpath.Path { return f.Path })
	if o.Before[ref] != nil {
		faults.Dropped = slices.DeleteFunc(faults.Dropped, func(path fieldpath.Path) bool { return !planned.Overlaps(path) })
	}
	if w.isPatch && len(faults.Violations) == 0 {
		faults.Lost, faults.LeftOver = o.notAsAsked(ref, w, planned)
	}
	if !faults.isEmpty() {
		o.Faults = append(o.Faults, faults)
	}
}

// certainFaults returns what the API server finds in a write, apart from what a placeholder may have caused.
func (o *Outcome) certainFaults(ref evidence.Ref, renders evidence.Renders, w write) Faults {
	faults := Faults{Ref: ref}
	isNamedByPlaceholder := func(other evidence.Objects) bool { return other != nil && other[ref] == nil }
	if isNamedByPlaceholder(renders.OtherSecrets) || isNamedByPlaceholder(renders.OtherUnknowns) {
		return faults
	}
	object := change.Of(renders, ref, o.LiveObject(ref))
	placeholders := change.ByPath(object.Against(renders.OtherSecrets, renders.OtherUnknowns))
	certain := func(paths ...fieldpath.Path) (kept []fieldpath.Path) {
		for _, path := range paths {
			if path = object.Keyed(path, w.Stored); !placeholders.Overlaps(path) {
				kept = append(kept, path)
			}
		}
		return kept
	}
	// A template may turn the placeholder of an unknown value into nothing, as the function int does. And the provider of a
	// typed resource has defaults of its own.
	mayBeFilledIn := len(o.Unknown) > 0 || o.Keeps != nil
	for _, violation := range w.Violations {
		if paths := certain(violation.Path); len(paths) > 0 && (!violation.Missing || !mayBeFilledIn) {
			violation.Path = paths[0]
			faults.Violations = append(faults.Violations, violation)
		}
	}
	faults.Dropped, faults.BadImages = certain(w.Dropped...), certain(w.BadImages...)
	faults.Inconsistent = slices.DeleteFunc(o.inconsistent(ref, w), func(path fieldpath.Path) bool {
		return path[0].Name != "stringData" && len(certain(path)) == 0
	})
	return faults
}

// removeAccepted removes the violations and images that the live object or the deployed manifest has too. The cluster has accepted
// those: its version may lack the rule, or a post-renderer or a webhook may correct the field.
func (o *Outcome) removeAccepted(faults *Faults) {
	if len(faults.Violations)+len(faults.BadImages) == 0 {
		return
	}
	ref, live := faults.Ref, o.LiveObject(faults.Ref).Body
	accepted := []map[string]any{live}
	// The state of a kubectl_manifest also has a manifest that the server refused.
	if o.Deployed()[ref] != nil && o.Unit.Newest().Applied && !o.isType("kubectl_manifest") {
		accepted = append(accepted, o.Before.Body(ref))
	}
	object := o.change(ref)
	for _, body := range slices.DeleteFunc(accepted, func(body map[string]any) bool { return body == nil }) {
		request := o.request(ref, live)
		request.Object = body
		earlier := apiserver.Review(request)
		isAt := func(path, other fieldpath.Path) bool {
			return object.Keyed(other, earlier.Stored).String() == path.String()
		}
		faults.Violations = slices.DeleteFunc(faults.Violations, func(v apiserver.Violation) bool {
			return slices.ContainsFunc(earlier.Violations, func(other apiserver.Violation) bool {
				return other.Rule == v.Rule && isAt(v.Path, other.Path)
			})
		})
		faults.BadImages = slices.DeleteFunc(faults.BadImages, func(path fieldpath.Path) bool {
			return slices.ContainsFunc(earlier.BadImages, func(other fieldpath.Path) bool { return isAt(path, other) })
		})
	}
}

// notAsAsked compares the result of a patch with the manifest. It leaves out the differences that the live object has already, and
// that the commit does not touch.
func (o *Outcome) notAsAsked(ref evidence.Ref, w write, planned *fieldpath.Lookup[change.Field]) (lost, leftOver []fieldpath.Path) {
	object, stored := o.change(ref), evidence.Objects{ref: {Body: w.Stored}}
	happens := o.pending(ref, stored)
	isDropped := func(d drift.Difference) bool {
		return slices.ContainsFunc(w.Dropped, func(path fieldpath.Path) bool { return d.Overlaps(object.Keyed(path, w.Stored)) })
	}
	isRemoved := func(f change.Field) bool { return f.Kind == drift.Removed }
	for _, d := range object.Between(evidence.Objects{ref: {Body: w.wanted}}, stored) {
		switch {
		case d.Kind != drift.Added:
			if !isDropped(d) && (planned.Overlaps(d.Path) || happens.Touches(d.Path)) {
				lost = append(lost, d.Path)
			}
		// Replicas that stay belong to an autoscaler. That is why they are removed.
		case !d.OnlyDefaults() && planned.Any(d.Path, isRemoved) && d.Path.String() != "spec.replicas":
			leftOver = append(leftOver, d.Path)
		}
	}
	return lost, leftOver
}
