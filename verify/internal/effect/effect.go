// Package effect lists what the commit changed in each release or other resource, and says whether each part is live.
package effect

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Status says whether the cluster has a part of the change. A later one outweighs an earlier.
type Status int

// The statuses.
const (
	// NoEffect means that there is nothing for the cluster to have.
	NoEffect Status = iota
	Live
	// Superseded means that a later commit, or a controller that is in charge, has changed it again.
	Superseded
	// Applied means that state and Helm have it, and that its objects are not known.
	Applied
	Unknown
	NotLive
)

func (s Status) String() string {
	return [...]string{"no-effect", "live", "superseded", "applied", "unknown", "not-live"}[s]
}

// Release is what the commit did to one release or other resource. It may still hold secrets.
type Release struct {
	Declared *evidence.ConfiguredResource
	// Installed is nil unless state has it.
	Installed *evidence.Unit
	Kind      drift.Kind
	Status    Status
	Parts     []Part
	Notes     []string
}

// Part is an object, a field of one, or, where the objects are not known, an input.
type Part struct {
	Ref evidence.Ref
	// Input is the argument of the helm_release, for a part that has no Ref.
	Input string
	// Difference has the earlier value in Got and the later in Want. Its Kind is what the commit did.
	drift.Difference
	Sensitive bool
	Status    Status
}

// Releases returns the releases, and then the other resources, that the commit touched.
func Releases(in checks.Input) []Release {
	var all []Release
	for _, declared := range in.Configuration.Releases {
		if declared.Effect != nil {
			all = append(all, describe(in, declared))
		}
	}
	for _, declared := range in.Configuration.Resources {
		if declared.Touched() {
			all = append(all, describeResource(in, declared))
		}
	}
	return all
}

// begin returns a description with no parts yet, and what says whether they are live.
func begin(in checks.Input, declared *evidence.ConfiguredResource) (Release, cluster) {
	r := Release{Declared: declared, Installed: in.ResourceOf(declared), Kind: drift.Changed}
	c := cluster{declared: declared, branchMoved: in.Configuration.Later > 0, partials: in.State.PartialResources}
	release := in.ReleaseOf(declared)
	if release != nil {
		r.Installed = release.Unit()
	}
	unread := r.Installed == nil || r.Installed.Problem != nil || release != nil && release.Problem != nil
	if !unread && !in.Identity.Misplaced(r.Installed) {
		c.unit, c.release = r.Installed, release
	}
	return r, c
}

func describe(in checks.Input, declared *evidence.ConfiguredResource) Release {
	r, c := begin(in, declared)
	effect := declared.Effect
	switch whole := slices.IndexFunc(declared.Changes, func(c evidence.Change) bool { return c.Whole() }); {
	case whole >= 0:
		r.describeWhole(in, c, declared.Changes[whole])
	case effect.After == nil:
		r.describeInputs(c)
	default:
		r.Parts = c.compare(effect.Renders)
		if effect.Revisions[1] > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("From Helm's revisions %d and %d, which may hold other commits too.",
				effect.Revisions[0], effect.Revisions[1]))
		}
	}
	return r.withStatusOfParts()
}

func (r Release) withStatusOfParts() Release {
	for _, part := range r.Parts {
		r.Status = max(r.Status, part.Status)
	}
	return r
}

// Doubt says that it is not known whether some parts are live after all, and why.
func (r *Release) Doubt(parts []*Part, why string) {
	for _, part := range parts {
		part.Status = Unknown
	}
	r.Status, r.Notes = Unknown, append(r.Notes, why)
	*r = r.withStatusOfParts()
}

// describeWhole is for a resource that was added or removed.
func (r *Release) describeWhole(in checks.Input, c cluster, change evidence.Change) {
	r.Kind, r.Status = kindOf(change), NotLive
	orphaned := slices.ContainsFunc(in.Configuration.Orphans, func(o evidence.Orphan) bool { return o.Release.ID() == r.Declared.ID() })
	switch {
	case !change.InState && r.Declared.Reverted:
		r.Status = Superseded
	case r.Kind == drift.Removed && r.Declared.Forgotten:
		r.Status = NoEffect
	case r.Kind == drift.Removed && r.Installed == nil && !orphaned:
		// The cluster is not asked about the objects of a release that state has dropped.
		r.Status = Applied
	case r.Installed == nil && r.Kind == drift.Added && change.InState:
		// State has it, and its objects were not looked for.
		r.Status = Applied
	case r.Installed == nil:
	case r.Declared.Type != "" && r.Declared.Object == nil && change.InState:
		r.Status = Applied
	case c.unit == nil:
		r.Status = Unknown
	case len(c.unit.History) == 0 && r.Kind == drift.Removed:
		r.Status = Live
	case len(c.unit.History) == 0:
	case r.Kind == drift.Added:
		r.Status, r.Parts = Live, c.compare(evidence.Renders{After: c.unit.Newest().Objects})
	default:
		r.Parts = c.compare(evidence.Renders{Before: c.unit.Newest().Objects})
	}
}

// describeInputs lists the changed arguments and values, for want of the objects.
func (r *Release) describeInputs(c cluster) {
	effect := r.Declared.Effect
	r.listInputs(c)
	r.Notes = append(r.Notes, "The objects are not shown: "+effect.Unrendered+".")
	if len(effect.Files) > 0 {
		r.Status = Unknown
		if c.release != nil && len(c.release.Render.EditedFiles) > 0 && !c.branchMoved {
			r.Status = NotLive
		}
		r.Notes = append(r.Notes, "Changed in its chart: "+prose.List(effect.Files)+".")
	}
	r.noteUnevaluated()
}

func (r *Release) listInputs(c cluster) {
	for _, change := range r.Declared.Changes {
		r.Parts = append(r.Parts, Part{
			Input: change.Argument, Sensitive: change.Sensitive, Status: c.inputStatus(change),
			Difference: drift.Difference{Path: change.Path, Kind: kindOf(change), Want: change.Want, Got: change.Got},
		})
	}
}

func (r *Release) noteUnevaluated() {
	var unknown []string
	for _, each := range r.Declared.UnevaluatedChanges() {
		r.Status = max(r.Status, Unknown)
		if !each.Whole() {
			unknown = append(unknown, each.String())
		}
	}
	if len(unknown) > 0 {
		r.Notes = append(r.Notes, "Changed, and cannot be evaluated: "+prose.List(unknown)+".")
	}
}

// kindOf returns what a commit did to a field.
func kindOf(change evidence.Change) drift.Kind {
	return drift.KindOf(change.WantAbsent, change.GotAbsent).Reversed()
}
