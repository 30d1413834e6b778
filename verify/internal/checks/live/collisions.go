package live

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// collisions reports each resource that manages an object which a release or an earlier resource also manages.
func collisions(in checks.Input) []*finding.Draft {
	if len(in.Resources) == 0 {
		return nil
	}
	type target struct {
		cluster *evidence.Cluster
		ref     evidence.Ref
	}
	claimants := map[target][]*evidence.Unit{}
	var drafts []*finding.Draft
	for _, unit := range in.Deployed {
		// An add-on declares no objects. rollcall only finds them by the fields that EKS wrote.
		if unit.Addon != nil || in.Identity.Misplaced(unit) {
			continue
		}
		for ref := range unit.Newest().Objects {
			at := target{cluster: unit.Cluster, ref: ref}
			if d := collision(object{in: in, unit: unit, ref: ref}, claimants[at]); d != nil {
				drafts = append(drafts, d.About(unit).WithObject(ref))
			}
			claimants[at] = append(claimants[at], unit)
		}
	}
	return drafts
}

// collision returns the first conflict between a resource and the other units that manage the same object, or nil.
// Resources that each set a part of the object, such as kubernetes_labels, conflict only if they share a field manager
// or disagree on a value.
func collision(o object, others []*evidence.Unit) *finding.Draft {
	if !o.unit.WrittenDirectly() {
		return nil
	}
	ours := o.unit.Newest().Objects[o.ref]
	for _, other := range others {
		theirs := other.Newest().Objects[o.ref]
		sameManager := o.unit.Tool.Manager != "" && o.unit.Tool.Manager == other.Tool.Manager
		switch {
		case !ours.Partial && !theirs.Partial:
			return declaredTwice(o, other)
		case sameManager:
			return finding.ObjectCollision.New("%s and %s both write %s as field manager %s, so each erases the other's fields",
				other.Address, o.unit.Address, o.ref, o.unit.Tool.Manager).
				WithRemedy("Give each a field_manager of its own, and apply:", remedy.Apply(o.in.Terraform()))
		case ours.Partial && theirs.Partial && o.contradicts(other):
			return finding.ObjectCollision.New("%s and %s give a key of %s different values", other.Address, o.unit.Address, o.ref).
				WithRemedy("Set the key in only one of them.")
		}
	}
	return nil
}

// declaredTwice reports two units that both declare a whole object. It is only a warning while they agree.
func declaredTwice(o object, other *evidence.Unit) *finding.Draft {
	d := finding.ObjectCollision.New("%s and %s both declare %s", other.Address, o.unit.Address, o.ref)
	if o.contradicts(other) {
		d.Summary += ", so applying one overwrites the other"
	} else {
		d.Verdict = finding.Warn
		d.WithNotes("The two declarations agree for now.")
	}
	return d.WithRemedy(
		"Deleting either resource would make Terraform delete the object. To keep "+other.Address+
			", remove the other resource from state, then delete its block:",
		remedy.State(o.in.Terraform(), "state", "rm", o.unit.Address))
}

// contradicts reports whether another unit sets one of the object's fields to a different value.
func (o object) contradicts(other *evidence.Unit) bool {
	form := func(unit *evidence.Unit) map[string]any {
		return drift.Comparable(o.ref, unit.Newest().Objects.Body(o.ref))
	}
	differences := drift.Objects(form(o.unit), form(other), o.unit.Live[o.ref].Schema)
	return slices.ContainsFunc(differences, func(d drift.Difference) bool { return d.Kind == drift.Changed })
}
