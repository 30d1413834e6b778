package drift

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Cause is what lies behind a difference between a manifest and a live object.
type Cause int

// The causes.
const (
	Edited   Cause = iota // a declared field differs
	Inserted              // another manager added a field
	Labelled              // another manager added a label or annotation to the object itself
	Leftover              // an earlier revision declared the field
	Dropped               // the server does not know the field
	Exempt
)

// Drift is a difference with its explanation.
type Drift struct {
	Difference
	Cause   Cause
	Manager string
	Time    time.Time
	// Reason is why the difference is exempt.
	Reason string
}

// Subject is one object of a release's newest revision.
type Subject struct {
	Release *evidence.Release
	Ref     evidence.Ref
}

type inspection struct {
	Subject
	live             *evidence.LiveObject
	declared, actual map[string]any
	managers         []manager
	// earlier holds, by path, the values that earlier revisions declared and the newest does not.
	earlier map[string][]any
	found   []Drift
}

// Live compares the object with what Helm's newest revision declares for it.
func Live(subject Subject) []Drift {
	in := inspection{Subject: subject, live: subject.Release.Live[subject.Ref]}
	declared := subject.Release.Newest().Objects[subject.Ref]
	in.actual = Comparable(in.Ref, in.live.Body)
	in.declared = asHelmSends(Comparable(in.Ref, declared.Body), in.live.Body, in.Release.Name)
	in.managers = managersOf(in.live.Body)
	in.readHistory(declared)
	for _, difference := range Objects(in.declared, in.actual, in.live.Schema) {
		if difference.Kind == Added {
			in.found = append(in.found, in.undeclared(difference)...)
		} else {
			in.found = append(in.found, in.declaredDiffers(difference))
		}
	}
	return in.found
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
	for _, revision := range in.Release.Revisions {
		if object := revision.Objects[in.Ref]; !slices.Contains(seen, object) {
			seen = append(seen, object)
			for _, d := range Objects(Comparable(in.Ref, newest.Body), Comparable(in.Ref, object.Body), in.live.Schema) {
				remember(d)
			}
		}
	}
}

// declaredEarlier reports whether the live value is one that an earlier revision had.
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

// owner returns the newest manager that owns a field, preferring any other to Helm.
func (in *inspection) owner(d Difference) (manager, claim) {
	var found manager
	best := none
	for _, m := range in.managers {
		if c := m.claimOn(in.live.Body, d.at); c > inside && (best == none || found.role == helm && m.role != helm) {
			found, best = m, c
		}
	}
	return found, best
}

func (in *inspection) declaredDiffers(d Difference) Drift {
	drift := Drift{Difference: d, Cause: Edited}
	owner, owned := in.owner(d)
	if owned != none && owner.role != helm {
		drift.Manager, drift.Time = owner.name, owner.time
	}
	if d.Kind == Removed && in.dropped(d) {
		drift.Cause = Dropped
	} else if drift.Reason = in.excuseDeclared(d, owner, owned); drift.Reason != "" {
		drift.Cause = Exempt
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
		if owner, _ := in.owner(d); owner.role != controller {
			return []Drift{{Difference: d, Cause: Inserted, Manager: owner.name, Time: owner.time}}
		}
	}
	touched := slices.ContainsFunc(in.managers, func(m manager) bool {
		return m.role != helm && m.claimOn(in.live.Body, d.at) != none
	})
	// Nothing defaults a Secret's keys, so one that Helm owns is left over however old its revision is.
	secretKey := in.Ref.Is("", "Secret") && secretData.Ends(d.Path)
	if !touched && len(in.earlier) == 0 && !secretKey || d.isDefault() {
		return nil
	}
	owner, owned := in.owner(d)
	foreign := owned != none && owner.role != helm
	if reason := in.excuseUndeclared(d, owner, foreign); reason != "" {
		if !foreign {
			return nil
		}
		return []Drift{{Difference: d, Cause: Exempt, Manager: owner.name, Time: owner.time, Reason: reason}}
	}
	if children := d.children(); len(children) > 0 {
		return in.composite(d, children)
	}
	switch {
	case foreign && (objectLabel.Covers(d.Path) || objectAnnotation.Covers(d.Path)):
		return []Drift{{Difference: d, Cause: Labelled, Manager: owner.name, Time: owner.time}}
	case foreign:
		return []Drift{{Difference: d, Cause: Inserted, Manager: owner.name, Time: owner.time}}
	case in.declaredEarlier(d) && (owned != none || in.mutator() == ""), secretKey && owned == whole:
		return []Drift{{Difference: d, Cause: Leftover}}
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
	if len(found) == 0 || !whole || d.schema.IsMap() && (!isList || len(d.schema.Keys) > 0) {
		return found
	}
	for _, drift := range found {
		if drift.Cause != found[0].Cause || drift.Cause == Exempt || drift.Manager != found[0].Manager {
			return found
		}
	}
	found[0].Difference = d
	return found[:1]
}

func (d Difference) allDefaults() bool {
	if d.isDefault() {
		return true
	}
	children := d.children()
	return len(children) > 0 && !slices.ContainsFunc(children, func(child Difference) bool { return !child.allDefaults() })
}
