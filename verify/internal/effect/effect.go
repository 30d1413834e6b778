// Package effect lists what the commit changed in each release or other resource, and says whether each part of that
// change is live in the cluster. Start with Releases.
package effect

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/impact"
)

// Status says whether the cluster has a part of the change. The statuses go from best to worst, and a release has the
// worst status of its parts.
type Status int

// The statuses.
const (
	// NoEffect means that the change alters nothing in the cluster.
	NoEffect Status = iota
	Live
	// Superseded means that a later commit, or a controller that is in charge of the field, has changed it again.
	Superseded
	// Applied means that state and Helm have the change, but the objects that it affects are not known.
	Applied
	Unknown
	NotLive
)

func (s Status) String() string {
	return [...]string{"no-effect", "live", "superseded", "applied", "unknown", "not-live"}[s]
}

// Release is what the commit did to one release or other resource. It may still hold secrets.
type Release struct {
	Configured *evidence.ConfiguredResource
	// Installed is the deployed unit. It is nil unless state has the resource.
	Installed *evidence.Unit
	Kind      drift.Kind
	Status    Status
	Parts     []Part
	Notes     []string
	// Since is when the cluster got the whole change, and Until is when a later revision changed some of it again. Each is
	// nil unless the evidence shows it.
	Since, Until *Moment
}

// Part is an object or a field that the commit changed. If the objects are not known, it is a changed input instead.
type Part struct {
	Ref evidence.Ref
	// Input is the argument of the helm_release, for a part that has no Ref.
	Input string
	// Difference has the earlier value in Got and the later in Want. Its Kind is what the commit did.
	drift.Difference
	Sensitive bool
	Status    Status
	Impact    impact.Impact
	// ReplacesPods means that the field is in the pod template of a workload that replaces its pods when that changes.
	ReplacesPods bool
}

// Releases returns the releases, and then the other resources, that the commit touched.
func Releases(in checks.Input) []Release {
	var all []Release
	for _, configured := range in.Configuration.Releases {
		if configured.Effect != nil {
			all = append(all, describeRelease(in, configured))
		}
	}
	for _, configured := range in.Configuration.Resources {
		if configured.Touched() {
			all = append(all, describeResource(in, configured))
		}
	}
	return all
}

// newRelease returns a Release that has no parts yet, and the cluster to check its parts against.
func newRelease(in checks.Input, configured *evidence.ConfiguredResource) (Release, cluster) {
	r := Release{Configured: configured, Installed: in.ResourceOf(configured), Kind: drift.Changed}
	c := cluster{configured: configured, branchMoved: in.Configuration.Later > 0, partials: in.State.PartialResources}
	release := in.ReleaseOf(configured)
	if release != nil {
		r.Installed = release.Unit()
	}
	unread := r.Installed == nil || r.Installed.Problem != nil || release != nil && release.Problem != nil
	if !unread && !in.Identity.Misplaced(r.Installed) {
		c.unit, c.release = r.Installed, release
	}
	return r, c
}

// describeRelease returns what the commit did to a Helm release.
func describeRelease(in checks.Input, configured *evidence.ConfiguredResource) Release {
	r, c := newRelease(in, configured)
	effect := configured.Effect
	whole := slices.IndexFunc(configured.Changes, evidence.Change.IsWholeResource)
	switch {
	case whole >= 0:
		r.describeWhole(in, c, configured.Changes[whole])
	case effect.After == nil:
		r.describeInputs(c)
	default:
		r.Parts = c.compare(effect.Renders)
		if effect.Revisions[1] > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("This compares Helm's revisions %d and %d, so it may include other commits too.",
				effect.Revisions[0], effect.Revisions[1]))
		}
	}
	return r.complete(in, c)
}

// complete returns the release with all that follows from its parts: their impacts, its status and its dates.
func (r Release) complete(in checks.Input, c cluster) Release {
	r = r.withStatusOfParts()
	r.rank()
	r.date(c, in.Branch.Landed)
	return r
}

func (r Release) withStatusOfParts() Release {
	for _, part := range r.Parts {
		r.Status = max(r.Status, part.Status)
	}
	return r
}

// MarkUnknown sets the status of some parts to Unknown, and adds the reason to the notes.
func (r *Release) MarkUnknown(parts []*Part, why string) {
	for _, part := range parts {
		part.Status = Unknown
	}
	r.Status, r.Notes = Unknown, append(r.Notes, why)
	*r = r.withStatusOfParts()
}

// describeWhole sets the status and the parts of a resource that was added or removed as a whole.
func (r *Release) describeWhole(in checks.Input, c cluster, change evidence.Change) {
	r.Kind, r.Status = kindOf(change), NotLive
	orphaned := slices.ContainsFunc(in.Configuration.Orphans, func(o evidence.Orphan) bool { return o.Release.ID() == r.Configured.ID() })
	switch {
	case !change.InState && r.Configured.Reverted:
		r.Status = Superseded
	case r.Kind == drift.Removed && r.Configured.Forgotten:
		r.Status = NoEffect
	case r.Kind == drift.Removed && r.Installed == nil && !orphaned:
		// rollcall does not look for the objects of a release that is no longer in state.
		r.Status = Applied
	case r.Installed == nil && r.Kind == drift.Added && change.InState:
		// State has the resource, and rollcall did not look for its objects.
		r.Status = Applied
	case r.Installed == nil:
	case r.Configured.Type != "" && r.Configured.Object == nil && change.InState:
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

// describeInputs lists the changed arguments and values of a release whose objects could not be rendered.
func (r *Release) describeInputs(c cluster) {
	effect := r.Configured.Effect
	r.listInputs(c)
	r.Notes = append(r.Notes, "The objects are not shown: "+effect.WhyNotRendered+".")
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
	facts := c.inputFacts()
	for _, change := range r.Configured.Changes {
		r.Parts = append(r.Parts, Part{
			Input: change.Argument, Sensitive: change.Sensitive, Status: facts.status(change),
			Difference: drift.Difference{Path: change.Path, Kind: kindOf(change), Want: change.Want, Got: change.Got},
		})
	}
}

// noteUnevaluated makes the status at best Unknown if a changed argument could not be evaluated, and names those
// arguments.
func (r *Release) noteUnevaluated() {
	var unknown []string
	for _, each := range r.Configured.UnevaluatedChanges() {
		r.Status = max(r.Status, Unknown)
		if !each.IsWholeResource() {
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
