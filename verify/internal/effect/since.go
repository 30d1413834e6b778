package effect

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// Moment is when something was written to the cluster, by the API server's clock.
type Moment struct {
	Time time.Time
	// Revision is the Helm revision that was stored then. It is 0 if the time is from an object's own metadata.
	Revision int
}

// date sets Since and Until where the evidence shows them. landed is when the commit reached the branch.
func (r *Release) date(c cluster, landed time.Time) {
	if c.unit == nil || len(r.Parts) == 0 || r.Status != Live && r.Status != Superseded {
		return
	}
	var since, until *Moment
	switch {
	case c.release != nil:
		since, until = r.revisionsWithChange(c)
	case r.Status == Live:
		since = r.lastWrite(c, landed)
	}
	// Only a change to a release that still has it can be dated before its commit, as when a pull request is applied before
	// it is merged. Any other such date may belong to something else that had the same values.
	mayBeEarlier := c.release != nil && r.Kind == drift.Changed && r.Status == Live
	switch {
	case since == nil, since.Time.Before(landed) && !mayBeEarlier:
	case r.Status == Superseded:
		r.Since, r.Until = since, until
	case until == nil && !r.wasRestored(c, since.Time):
		r.Since = r.laterCreation(c, since)
	}
}

// revisionsWithChange finds the newest unbroken series of revisions that have the whole change. since is the first of them
// that Helm applied, and is nil unless the revision before the series is known. until is the revision after the series, if
// Helm applied it.
func (r *Release) revisionsWithChange(c cluster) (since, until *Moment) {
	history := r.Configured.Effect.History
	if history == nil {
		history = c.release.Revisions
	}
	inSeries := false
	for i, revision := range history {
		if i > 0 && revision.Number != history[i-1].Number-1 {
			break
		}
		has := r.isIn(c, revision.Objects)
		if inSeries && !has {
			return since, until
		}
		var moment *Moment
		if revision.Applied() && !revision.Created.IsZero() {
			moment = &Moment{Time: revision.Created, Revision: revision.Number}
		}
		if inSeries = has; !has {
			until = moment
		} else if moment != nil {
			since = moment
		}
		if has && revision.Install {
			return since, until
		}
	}
	return nil, nil
}

// isIn reports whether a manifest has every part of the change. Any manifest of a new release has it.
func (r *Release) isIn(c cluster, objects evidence.Objects) bool {
	if r.Kind != drift.Changed {
		return r.Kind == drift.Added
	}
	fields := map[evidence.Ref][]change.Field{}
	for _, part := range r.Parts {
		if (objects[part.Ref] == nil) != (len(part.Path) == 0 && part.Kind == drift.Removed) {
			return false
		}
		if len(part.Path) > 0 {
			fields[part.Ref] = append(fields[part.Ref], change.Field{Difference: part.Difference})
		}
	}
	renders := r.Configured.Effect.Renders
	for ref, changed := range fields {
		if objects[ref] == renders.After[ref] {
			continue
		}
		positions := change.Of(renders, ref, c.unit.Live[ref]).Locate(changed, objects.Body(ref))
		if slices.ContainsFunc(positions, func(p change.Position) bool { return !p.After }) {
			return false
		}
	}
	return true
}

// lastWrite returns when Terraform wrote the change to an object that it manages without Helm. managedFields has only the
// time of a manager's last write, so it dates a change only if no later commit has changed the resource.
func (r *Release) lastWrite(c cluster, landed time.Time) *Moment {
	newest := c.unit.Newest()
	switch {
	case r.Kind == drift.Added:
		return &Moment{Time: c.created(r.Parts[0].Ref)}
	case r.Kind == drift.Removed, c.branchMoved && (newest.Committed.IsZero() || newest.Committed.After(landed)):
		return nil
	}
	return &Moment{Time: newest.Created}
}

// created returns when an object was created, or the zero time if it does not exist.
func (c cluster) created(ref evidence.Ref) time.Time {
	var created time.Time
	if live, known := c.live(ref); known {
		created, _ = time.Parse(time.RFC3339, nested.String(live.Body, "metadata", "creationTimestamp"))
	}
	return created
}

// creationDelay is how long after storing a revision Helm is taken to create its objects. Hooks run in between, and Helm's
// default timeout for them is five minutes.
const creationDelay = 5 * time.Minute

// laterCreation returns since, unless a changed object was created well after that. The object was missing until then, so
// the whole change has been live only since its creation.
func (r *Release) laterCreation(c cluster, since *Moment) *Moment {
	latest := since
	for _, part := range r.Parts {
		if created := c.created(part.Ref); created.After(since.Time.Add(creationDelay)) && created.After(latest.Time) {
			latest = &Moment{Time: created}
		}
	}
	return latest
}

// wasRestored reports whether someone other than the unit's tool owns a changed field, and has written its object since the
// given time. The field may then have had another value in between, for a time that nothing records.
func (r *Release) wasRestored(c cluster, since time.Time) bool {
	others := map[evidence.Ref][]managed.Manager{}
	return slices.ContainsFunc(r.Parts, func(part Part) bool {
		live, known := c.live(part.Ref)
		if !known || len(part.Path) == 0 {
			return false
		}
		if _, parsed := others[part.Ref]; !parsed {
			others[part.Ref] = slices.DeleteFunc(managed.Managers(live.Body, c.unit.Tool), func(m managed.Manager) bool {
				return m.Role == writers.Tool || m.Time.Before(since)
			})
		}
		return slices.ContainsFunc(others[part.Ref], func(m managed.Manager) bool {
			return m.ClaimOn(live.Body, byIndex(part.Path, live.Body)) >= managed.Enclosing
		})
	})
}

// byIndex returns a path with each list item given by its position in an object, and not by its keys.
func byIndex(path fieldpath.Path, object map[string]any) fieldpath.Path {
	indexed := slices.Clone(path)
	for i, step := range path {
		if step.Kind != fieldpath.Item {
			continue
		}
		list, _ := indexed[:i].Get(object)
		at := slices.IndexFunc(nested.List(list), func(item any) bool {
			return !slices.ContainsFunc(step.Keys, func(key fieldpath.Key) bool { return fmt.Sprint(nested.Value(item, key.Name)) != key.Value })
		})
		if at >= 0 {
			indexed[i] = fieldpath.Step{Kind: fieldpath.Index, Index: at}
		}
	}
	return indexed
}
