package drift

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// Cause classifies a difference between a manifest and a live object.
type Cause int

// The causes.
const (
	Edited   Cause = iota // A declared field has another value, or is missing.
	Inserted              // Another manager added a field.
	Labelled              // Another manager added a label or annotation to the object's own metadata.
	Leftover              // Only an earlier version of the manifest declared the field.
	Dropped               // The API server discarded a field that is not in its schema.
	Exempt                // The difference is harmless, and Drift.Reason says why.
)

// Drift is a difference with its explanation.
type Drift struct {
	Difference
	Cause Cause
	// Manager is the field manager that wrote the field, and Time is when it last wrote to the object. Both are zero if the
	// difference is not attributed to a manager other than the tool.
	Manager string
	Time    time.Time
	Author  Author
	// Abandoned means that Manager wrote the field for an autoscaler or a canary that no longer asks for it.
	Abandoned bool
	// Resource is the Terraform resource that should own the field, and Controller is the controller that should. If
	// either is set, restoring the manifest's value would be the wrong fix.
	Resource, Controller string
	// Unattributed means that no other manager explains the difference, so an admission webhook may have caused it.
	Unattributed bool
	// Outdated means that the field still has a value from an earlier version of the manifest.
	Outdated bool
	// Reason is why the difference is exempt.
	Reason string
	// Disclosed is set by redaction if the report shows Want and Got in full. Only then may an ignore rule quote them.
	Disclosed bool
}

// ByPath returns a lookup that finds drifts by the paths of their fields.
func ByPath(drifts []Drift) *fieldpath.Lookup[Drift] {
	return fieldpath.LookupOf(drifts, func(d Drift) fieldpath.Path { return d.Path })
}

// Rescaled reports whether the drift is a change to the number of replicas, which an autoscaler could explain.
func (d Drift) Rescaled() bool {
	const defaultReplicas = 1
	_, isCount := d.Got.(int64)
	isReplicas := len(d.Path) == len(replicas) && replicas.Covers(d.Path)
	return isReplicas && isCount && (d.Want != nil || !sameScalar(d.Got, defaultReplicas))
}

// inspection is the comparison of one live object with its manifest.
type inspection struct {
	unit   *evidence.Unit
	ref    evidence.Ref
	object *evidence.Object
	live   *evidence.LiveObject
	// declared and actual are the comparable parts of the manifest's object and of the live object.
	declared, actual map[string]any
	managers         []managed.Manager
	// partials are the other Terraform resources that manage some of the object's fields.
	partials []evidence.PartialResource
	// earlier holds the values that earlier versions of the manifest declared and the newest does not. inState holds the
	// values that a refreshed state has and the manifest does not.
	earlier, inState pastValues
}

// Live compares an object that exists with what the unit's newest version declares for it.
func Live(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource) []Drift {
	object := unit.Newest().Objects[ref]
	found := inspect(unit, ref, partials, object.Body)
	if object.Refreshed == nil || object.Refreshed.Configured == nil || reflect.DeepEqual(object.Refreshed.Configured, object.Body) {
		return found
	}
	// Where the apply may have had inputs that rollcall was not given, Body holds the value from state. But if another
	// manager wrote that value, it reached state through a refresh, and it is drift. Comparing with the configuration
	// finds those cases.
	for _, d := range AgainstConfiguration(unit, ref, partials) {
		if d.Manager != "" && !slices.ContainsFunc(found, func(other Drift) bool { return other.Overlaps(d.Path) }) {
			found = append(found, d)
		}
	}
	return found
}

// AgainstConfiguration compares a live object with everything that its resource's configuration asks for, whatever state has. The
// object's Refreshed must be set.
func AgainstConfiguration(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource) []Drift {
	return inspect(unit, ref, partials, unit.Newest().Objects[ref].Refreshed.Configured)
}

func inspect(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource, declared map[string]any) []Drift {
	in := inspection{unit: unit, ref: ref, object: unit.Newest().Objects[ref], live: unit.Live[ref]}
	in.actual = Comparable(ref, in.live.Body)
	in.declared = withToolMetadata(Comparable(ref, declared), in.live.Body, unit.Tool)
	for _, partial := range partials {
		inCluster := partial.Cluster == nil || partial.Cluster == unit.Cluster
		if partial.Targets(ref) && inCluster && !in.object.Partial {
			in.partials = append(in.partials, partial)
		}
	}
	in.readManagers()
	in.readHistory(declared)
	var found []Drift
	for _, difference := range Objects(in.declared, in.actual, in.live.Schema) {
		if difference.Kind != Added {
			found = append(found, in.judgeDeclared(difference))
			continue
		}
		for _, d := range in.judgeUndeclared(difference) {
			// A partial resource is responsible only for its own fields, so the only additions that count are the ones it
			// left over.
			isOwn := d.Cause == Leftover && !d.Unattributed
			if isOwn || !in.object.Partial {
				found = append(found, d)
			}
		}
	}
	return found
}

// children splits an addition into the fields or items that it is made of.
func (d Difference) children() []Difference {
	if d.Kind != Added {
		return nil
	}
	var parts differ
	d.Path, d.indexPath = slices.Clip(d.Path), slices.Clip(d.indexPath)
	switch got := d.Got.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(got)) {
			child := d.field(name, nil, got)
			if !unset(child.Got, child.schema) {
				parts.report(child, Added)
			}
		}
	case []any:
		parts.compareLists(d, nil, got)
	}
	return parts.found
}

// judgeDeclared explains a declared field that the live object lacks or has another value for.
func (in *inspection) judgeDeclared(d Difference) Drift {
	if d.Kind == Removed && in.dropped(d) {
		return Drift{Difference: d, Cause: Dropped}
	}
	owner := in.ownerOf(d)
	reason := in.declaredExemption(d, owner)
	if reason != "" {
		return exempt(d, owner, reason)
	}
	drift := in.attribute(d, Edited, owner)
	drift.Unattributed = !owner.foreign()
	drift.Outdated = drift.Unattributed && in.earlier.has(d)
	return drift
}

func exempt(d Difference, o owner, reason string) Drift {
	drift := Drift{Difference: d, Cause: Exempt, Reason: reason}
	if o.foreign() {
		drift.Manager, drift.Time = o.Name, o.Time
	}
	return drift
}

// dropped reports whether the API server discards a field because the kind's schema does not have it.
func (in *inspection) dropped(d Difference) bool {
	node := in.live.Schema
	for _, step := range d.Path {
		if step.Kind != fieldpath.Field {
			node = node.Item()
			continue
		}
		if node.Drops(step.Name) {
			return true
		}
		node = node.Field(step.Name)
	}
	return false
}

// judgeUndeclared explains a live field that the manifest lacks. Most such fields are the API server's defaults, and give
// no drift.
func (in *inspection) judgeUndeclared(d Difference) []Drift {
	// Scaling to zero leaves no field manager behind. It is still an edit, because the default is one replica.
	if replicas.Covers(d.Path) && isZero(d.Got) && in.live.Autoscaler.Value == nil && !in.live.Custom {
		owner := in.ownerOf(d)
		if in.softwareExemption(d, owner) == "" {
			return []Drift{in.attribute(d, Inserted, owner)}
		}
	}
	touched := slices.ContainsFunc(in.managers, func(m managed.Manager) bool {
		return m.Role != writers.Tool && m.ClaimOn(in.live.Body, d.indexPath) != managed.None
	})
	// A Secret's keys have no defaults. A key that the tool owns must therefore be left over from an earlier version, even
	// if that version is too old to be in the history.
	secretKey := in.ref.Is("", "Secret") && secretData.IsSuffixOf(d.Path) && !in.object.WriteOnly
	if d.isDefault() {
		return nil
	}
	mayBeLeftover := secretKey || in.earlier.within(d) || in.inState.within(d)
	if !touched && !mayBeLeftover {
		return nil
	}
	owner := in.ownerOf(d)
	reason := in.undeclaredExemption(d, owner)
	if reason != "" {
		if !owner.foreign() {
			return nil
		}
		return []Drift{exempt(d, owner, reason)}
	}
	children := d.children()
	if len(children) > 0 {
		return in.judgeAddedStructure(d, children)
	}
	switch {
	case in.awaitsRemoval(d, owner):
		return []Drift{{Difference: d, Cause: Leftover}}
	case owner.foreign() && (objectLabel.Covers(d.Path) || objectAnnotation.Covers(d.Path)):
		return []Drift{in.attribute(d, Labelled, owner)}
	case owner.foreign():
		return []Drift{in.attribute(d, Inserted, owner)}
	case in.partialFor(d) != nil:
		// The tool no longer declares the field, but another resource does.
	case secretKey && owner.claim == managed.Whole:
		return []Drift{{Difference: d, Cause: Leftover}}
	case in.inState.has(d) && in.sentByTool(owner) && !isZero(d.Got) && !d.mayBeOldDefault():
		// The provider keeps some arguments after they are deleted from the configuration, however long ago that was.
		return []Drift{{Difference: d, Cause: Leftover}}
	case in.earlier.has(d) && (owner.claim != managed.None || in.mutator() == ""):
		return []Drift{{Difference: d, Cause: Leftover, Unattributed: owner.claim == managed.None}}
	}
	return nil
}

// mayBeOldDefault reports whether a value may be an imagePullPolicy that the API server chose for an earlier image. The
// default depends on the image's tag, and is not updated when the image changes.
func (d Difference) mayBeOldDefault() bool {
	return d.Path.Last().Name == "imagePullPolicy" && (d.Got == "Always" || d.Got == "IfNotPresent")
}

// awaitsRemoval reports whether a commit removed a field from the resource after another manager wrote it, and state still
// has the field. This happens to an imported object, which keeps its earlier managers. The field is then a leftover, not
// an edit.
func (in *inspection) awaitsRemoval(d Difference, o owner) bool {
	return o.foreign() && o.Time.Before(in.unit.Newest().Committed) && in.inState.has(d) && in.earlier.has(d)
}

// sentByTool reports whether a field that no other manager owns was in the tool's own request. The tool also comes to own
// whatever admission adds to an atomic or empty value. Owning the enclosing value therefore proves nothing if admission
// acts on the object, as it always does on a Pod.
func (in *inspection) sentByTool(o owner) bool {
	if o.claim == managed.Enclosing {
		return !in.ref.Is("", "Pod") && in.mutator() == ""
	}
	return o.claim != managed.None
}

// judgeAddedStructure explains an added map or list. It returns a single drift if all of its parts have the same cause,
// because a patch that removed only the fields would leave an empty and invalid structure.
func (in *inspection) judgeAddedStructure(d Difference, children []Difference) []Drift {
	var found []Drift
	whole := true
	for _, child := range children {
		drifts := in.judgeUndeclared(child)
		found = append(found, drifts...)
		whole = whole && (len(drifts) > 0 || child.allDefaults())
	}
	_, isList := d.Got.([]any)
	// Labels and keyed list items keep their own paths, so that ignore rules can name them.
	hasNamedParts := d.schema.IsMap() && (!isList || len(d.schema.Keys) > 0)
	if len(found) == 0 || !whole || hasNamedParts {
		return found
	}
	for _, drift := range found {
		if drift.Cause == Exempt || !drift.hasOriginOf(found[0]) {
			return found
		}
	}
	found[0].Difference = d
	return found[:1]
}

func (d Drift) hasOriginOf(other Drift) bool {
	return d.Cause == other.Cause && d.Manager == other.Manager && d.Resource == other.Resource
}

// allDefaults reports whether an added value is a default, or consists only of defaults.
func (d Difference) allDefaults() bool {
	if d.isDefault() {
		return true
	}
	children := d.children()
	isSet := func(child Difference) bool { return !child.allDefaults() }
	return len(children) > 0 && !slices.ContainsFunc(children, isSet)
}
