package drift

import (
	"maps"
	"slices"
	"strings"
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
	live             *evidence.LiveObject
	declared, actual map[string]any
	managers         []managed.Manager
	// partials are the Terraform resources that own some of its fields.
	partials []evidence.Partial
	// earlier holds, by path, the values that earlier versions declared and the newest does not.
	earlier map[string][]any
}

// Live compares an object that exists with what the unit's newest version declares for it.
func Live(unit *evidence.Unit, ref evidence.Ref, partials []evidence.Partial) []Drift {
	in := inspection{unit: unit, ref: ref, live: unit.Live[ref]}
	declared := unit.Newest().Objects[ref]
	in.actual = Comparable(ref, in.live.Body)
	in.declared = withMarks(Comparable(ref, declared.Body), in.live.Body, unit.Tool)
	for _, partial := range partials {
		if partial.Targets(ref) {
			in.partials = append(in.partials, partial)
		}
	}
	in.readManagers()
	in.readHistory(declared)
	var found []Drift
	for _, difference := range Objects(in.declared, in.actual, in.live.Schema) {
		if difference.Kind == Added {
			found = append(found, in.undeclared(difference)...)
		} else {
			found = append(found, in.declaredDiffers(difference))
		}
	}
	return found
}

func (in *inspection) readHistory(newest *evidence.Object) {
	in.earlier = map[string][]any{}
	var remember func(Difference)
	remember = func(d Difference) {
		path := d.Path.String()
		in.earlier[path] = append(in.earlier[path], d.Got)
		for _, child := range d.children() {
			remember(child)
		}
	}
	seen := []*evidence.Object{nil, newest}
	for _, version := range in.unit.History {
		if object := version.Objects[in.ref]; !slices.Contains(seen, object) {
			seen = append(seen, object)
			now, then := Comparable(in.ref, newest.Body), Comparable(in.ref, object.Body)
			for _, d := range Objects(now, then, in.live.Schema) {
				remember(d)
			}
		}
	}
}

// declaredEarlier reports whether the live value is one that an earlier version had.
func (in *inspection) declaredEarlier(d Difference) bool {
	if len(in.earlier) == 0 {
		return false
	}
	return slices.ContainsFunc(in.earlier[d.Path.String()], func(value any) bool {
		trial := differ{}
		trial.compare(Difference{Path: slices.Clip(d.Path), Want: value, Got: d.Got, schema: d.schema})
		return !slices.ContainsFunc(trial.found, func(d Difference) bool { return d.Kind != Added })
	})
}

// changedWithin reports whether an earlier version may have declared a field or something inside it.
// Asking this first spares a healthy object the parsing of its managedFields.
func (in *inspection) changedWithin(d Difference) bool {
	if len(in.earlier) == 0 {
		return false
	}
	prefix := d.Path.String()
	for path := range in.earlier {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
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
	secretKey := in.ref.Is("", "Secret") && secretData.Ends(d.Path)
	if d.isDefault() || !touched && !secretKey && !in.changedWithin(d) {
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
	case owner.foreign() && (objectLabel.Covers(d.Path) || objectAnnotation.Covers(d.Path)):
		return []Drift{in.blame(d, Labelled, owner)}
	case owner.foreign():
		return []Drift{in.blame(d, Inserted, owner)}
	case in.partialFor(d) != nil:
		// The tool no longer declares the field, but another resource does.
	case secretKey && owner.claim == managed.Whole:
		return []Drift{{Difference: d, Cause: Leftover}}
	case in.declaredEarlier(d) && (owner.claim != managed.None || in.mutator() == ""):
		return []Drift{{Difference: d, Cause: Leftover, Unattributed: owner.claim == managed.None}}
	}
	return nil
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
