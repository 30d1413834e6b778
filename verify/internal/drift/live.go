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

// Cause is what lies behind a difference between a manifest and a live object.
type Cause int

// The causes.
const (
	Edited   Cause = iota // a declared field differs
	Inserted              // another manager added a field
	Labelled              // another manager added a label or annotation to the object itself
	Leftover              // an earlier version declared the field
	Dropped               // the server does not know the field
	Exempt
)

// Drift is a difference with its explanation.
type Drift struct {
	Difference
	Cause   Cause
	Manager string
	Time    time.Time
	Author  Author
	// Abandoned means that Manager wrote it for an autoscaler or a canary that no longer asks for it.
	Abandoned bool
	// Resource is the Terraform resource that should own the field, and Controller the software. With
	// either, the manifest's value is not the one to restore.
	Resource, Controller string
	// Unattributed means that no other manager accounts for it, so admission may.
	Unattributed bool
	// Outdated means that the tool's own, earlier value is still there.
	Outdated bool
	// Reason is why the difference is exempt.
	Reason string
}

// Rescaled reports whether an object has another number of replicas than it was deployed with,
// which an autoscaler would explain.
func (d Drift) Rescaled() bool {
	const defaultReplicas = 1
	_, isCount := d.Got.(int64)
	isReplicas := len(d.Path) == len(replicas) && replicas.Covers(d.Path)
	return isReplicas && isCount && (d.Want != nil || !sameScalar(d.Got, defaultReplicas))
}

// inspection is the comparison of one object.
type inspection struct {
	unit             *evidence.Unit
	ref              evidence.Ref
	object           *evidence.Object
	live             *evidence.LiveObject
	declared, actual map[string]any
	managers         []managed.Manager
	// partials are the Terraform resources that own some of its fields.
	partials []evidence.PartialResource
	// earlier holds the values that earlier versions declared and the newest does not, and held those
	// that a refreshed state has.
	earlier, held pastValues
}

// Live compares an object that exists with what the unit's newest version declares for it.
func Live(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource) []Drift {
	object := unit.Newest().Objects[ref]
	found := inspect(unit, ref, partials, object.Body)
	if object.Refreshed == nil || object.Refreshed.Configured == nil || reflect.DeepEqual(object.Refreshed.Configured, object.Body) {
		return found
	}
	// Body has state's value where the apply may have had other inputs than we do. If another manager
	// wrote that value, it was a refresh that put it in state.
	for _, d := range Asked(unit, ref, partials) {
		if d.Manager != "" && !slices.ContainsFunc(found, func(other Drift) bool { return other.Overlaps(d.Path) }) {
			found = append(found, d)
		}
	}
	return found
}

// Asked is Live for all that the configuration of a refreshed resource asks for.
func Asked(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource) []Drift {
	return inspect(unit, ref, partials, unit.Newest().Objects[ref].Refreshed.Configured)
}

func inspect(unit *evidence.Unit, ref evidence.Ref, partials []evidence.PartialResource, declared map[string]any) []Drift {
	in := inspection{unit: unit, ref: ref, object: unit.Newest().Objects[ref], live: unit.Live[ref]}
	in.actual = Comparable(ref, in.live.Body)
	in.declared = withMarks(Comparable(ref, declared), in.live.Body, unit.Tool)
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
			found = append(found, in.declaredDiffers(difference))
			continue
		}
		for _, d := range in.undeclared(difference) {
			// The rest of a partial resource's object is not its business.
			if isOwn := d.Cause == Leftover && !d.Unattributed; isOwn || !in.object.Partial {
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
	d.Path, d.at = slices.Clip(d.Path), slices.Clip(d.at)
	switch got := d.Got.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(got)) {
			if child := d.field(name, nil, got); !unset(child.Got, child.schema) {
				parts.report(child, Added)
			}
		}
	case []any:
		parts.compareLists(d, nil, got)
	}
	return parts.found
}

func (in *inspection) declaredDiffers(d Difference) Drift {
	if d.Kind == Removed && in.dropped(d) {
		return Drift{Difference: d, Cause: Dropped}
	}
	owner := in.ownerOf(d)
	if reason := in.declaredExemption(d, owner); reason != "" {
		return exempt(d, owner, reason)
	}
	drift := in.blame(d, Edited, owner)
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

// undeclared judges a field that the manifest lacks. Most are the server's defaults, and yield nothing.
func (in *inspection) undeclared(d Difference) []Drift {
	// Scaling to zero leaves no field manager, but the default is one.
	if replicas.Covers(d.Path) && isZero(d.Got) && in.live.Autoscaler.Value == nil && !in.live.Custom {
		if owner := in.ownerOf(d); in.softwareExemption(d, owner) == "" {
			return []Drift{in.blame(d, Inserted, owner)}
		}
	}
	touched := slices.ContainsFunc(in.managers, func(m managed.Manager) bool {
		return m.Role != writers.Tool && m.ClaimOn(in.live.Body, d.at) != managed.None
	})
	// Nothing defaults a Secret's keys, so one that the tool owns is left over however old its version is.
	secretKey := in.ref.Is("", "Secret") && secretData.Ends(d.Path) && !in.object.WriteOnly
	if d.isDefault() || !touched && !secretKey && !in.earlier.within(d) && !in.held.within(d) {
		return nil
	}
	owner := in.ownerOf(d)
	if reason := in.undeclaredExemption(d, owner); reason != "" {
		if !owner.foreign() {
			return nil
		}
		return []Drift{exempt(d, owner, reason)}
	}
	if children := d.children(); len(children) > 0 {
		return in.composite(d, children)
	}
	switch {
	case in.awaitsRemoval(d, owner):
		return []Drift{{Difference: d, Cause: Leftover}}
	case owner.foreign() && (objectLabel.Covers(d.Path) || objectAnnotation.Covers(d.Path)):
		return []Drift{in.blame(d, Labelled, owner)}
	case owner.foreign():
		return []Drift{in.blame(d, Inserted, owner)}
	case in.partialFor(d) != nil:
		// The tool no longer declares the field, but another resource does.
	case secretKey && owner.claim == managed.Whole:
		return []Drift{{Difference: d, Cause: Leftover}}
	case in.held.has(d) && in.sentByTool(owner) && !isZero(d.Got) && !d.wasDefault():
		// The provider keeps some arguments that are deleted from the configuration, however long ago.
		return []Drift{{Difference: d, Cause: Leftover}}
	case in.earlier.has(d) && (owner.claim != managed.None || in.mutator() == ""):
		return []Drift{{Difference: d, Cause: Leftover, Unattributed: owner.claim == managed.None}}
	}
	return nil
}

// wasDefault reports whether a value is the server's default for another image than the container now has.
func (d Difference) wasDefault() bool {
	return d.Path.Last().Name == "imagePullPolicy" && (d.Got == "Always" || d.Got == "IfNotPresent")
}

// awaitsRemoval reports whether another manager's field is one that a commit has since removed from a
// resource, and that its state still has. An object that was imported keeps its earlier managers.
func (in *inspection) awaitsRemoval(d Difference, o owner) bool {
	return o.foreign() && o.Time.Before(in.unit.Newest().Committed) && in.held.has(d) && in.earlier.has(d)
}

// sentByTool reports whether a field that no other manager owns was in the tool's own request. What
// admission adds to an atomic or an empty value comes to be the tool's too, and it always acts on a Pod.
func (in *inspection) sentByTool(o owner) bool {
	if o.claim == managed.Enclosing {
		return !in.ref.Is("", "Pod") && in.mutator() == ""
	}
	return o.claim != managed.None
}

// composite reports an added structure as one change when all of it has one cause, because
// removing only its fields would leave an invalid shell.
func (in *inspection) composite(d Difference, children []Difference) []Drift {
	var found []Drift
	whole := true
	for _, child := range children {
		drifts := in.undeclared(child)
		found = append(found, drifts...)
		whole = whole && (len(drifts) > 0 || child.allDefaults())
	}
	_, isList := d.Got.([]any)
	// Labels and keyed items keep their own paths, which rules can name.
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

func (d Difference) allDefaults() bool {
	if d.isDefault() {
		return true
	}
	children := d.children()
	isSet := func(child Difference) bool { return !child.allDefaults() }
	return len(children) > 0 && !slices.ContainsFunc(children, isSet)
}
