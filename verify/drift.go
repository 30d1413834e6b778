package verify

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Drift is a change that something other than the apply made to the cluster. If there are several, it describes the first.
type Drift struct {
	// Summary says what happened, as in "Deployment/apps/web was changed by kubectl at 2027-01-04 09:30 UTC".
	Summary string `json:"summary"`
	// Object is KIND/NAMESPACE/NAME, or the finding's subject if the drift is not in one object.
	Object string `json:"object"`
	// Writer is the field manager that made the change. It and Time are set only if the cluster recorded them.
	Writer string    `json:"writer,omitempty"`
	Time   time.Time `json:"time,omitzero"`
}

// outsideChange is what is known about a drift. It may still hold secrets.
type outsideChange struct {
	verb, writer string
	time         time.Time
}

// driftJudge tells drift from the faults of an apply. A finding is drift if the cluster names another writer, or if no apply
// can have caused it. Whatever is in doubt is not drift.
type driftJudge struct {
	checks.Input
	// unproven holds the changes that no earlier verification has seen live.
	unproven []effect.Release
}

// addDrift marks the findings that are drift, and sets Report.Drift if every failure is. drafts must be in the order of the
// findings, whose verdicts must be final.
func (r *Report) addDrift(in checks.Input, changes []effect.Release, drafts []*finding.Draft, secrets *redact.Redactor) {
	judge := driftJudge{Input: in}
	if !in.Pipeline.AlreadyProven {
		judge.unproven = changes
	}
	var first *Drift
	objects := map[string]bool{}
	for i, d := range drafts {
		f := &r.Findings[i]
		if !f.Verdict.Blocks() || f.Verdict == Unknown {
			continue
		}
		change := judge.outsideChange(d)
		f.Drift = change != nil || judge.followsFromDrift(d)
		if change == nil || f.Verdict != Fail {
			continue
		}
		object := cmp.Or(f.Object, f.Subject)
		objects[object] = true
		if first == nil {
			first = newDrift(object, *change, secrets)
		}
	}
	if first == nil || slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Verdict == Fail && !f.Drift }) {
		return
	}
	if others := len(objects) - 1; others > 0 {
		first.Summary += ", and " + prose.Count(others, "other object") + " drifted"
	}
	r.Drift = first
	// Drift must not cut short the wait for a new change, which may yet fail by itself.
	if len(judge.unproven) > 0 {
		r.waiting = r.Findings.Where(func(f Finding) bool { return f.Verdict == Pending && !f.Drift })
	}
}

func newDrift(object string, change outsideChange, secrets *redact.Redactor) *Drift {
	d := &Drift{Summary: object + " was " + change.verb, Object: object, Writer: prose.Sanitize(secrets.OwnText(change.writer))}
	if d.Writer != "" {
		d.Summary += " by " + d.Writer
	}
	if !change.time.IsZero() {
		d.Time = change.time.UTC()
		d.Summary += " at " + d.Time.Format("2006-01-02 15:04 UTC")
	}
	return d
}

// outsideChange returns the drift that a finding reports, or nil if the finding is not itself drift.
func (j driftJudge) outsideChange(d *finding.Draft) *outsideChange {
	switch {
	case d.Cause != nil:
	case d.Is(finding.FieldChanged, finding.FieldAdded, finding.MetadataAdded):
		return j.edit(d)
	case d.Is(finding.UpgradedByHand, finding.RolledBack, finding.WrongChartVersion, finding.ReleaseFailed, finding.ReleaseStuck):
		return j.revision(d)
	case d.Is(finding.ScaledToZero) && !j.applyMayExplain(d):
		return &outsideChange{verb: "scaled to zero"}
	case d.Is(finding.PodEdited):
		return &outsideChange{verb: "given another image in its pods"}
	case d.Is(finding.ObjectMissing, finding.ReleaseMissing, finding.AddonMissing) && !j.applyMayExplain(d):
		return &outsideChange{verb: "deleted"}
	case d.Is(finding.AddonDiffers, finding.NodeGroupDiffers) && j.wasProven() && !j.applyMayExplain(d):
		return &outsideChange{verb: "changed in AWS"}
	}
	return nil
}

// edit judges a finding about fields. Removing a field leaves no writer behind, so a difference without one is drift only if
// the field was once as declared.
func (j driftJudge) edit(d *finding.Draft) *outsideChange {
	change := &outsideChange{verb: "changed"}
	for _, each := range d.Drifts {
		switch {
		case writers.IsTerraform(each.Manager), each.Manager == "" && (each.Outdated || !j.wasProven() || j.applyMayExplain(d)):
			return nil
		case each.Manager != "" && (change.writer == "" || each.Time.After(change.time)):
			change.writer, change.time = each.Manager, each.Time
		}
	}
	return change
}

// revision judges a finding about Helm's newest revision, which is drift if Terraform did not make that revision.
func (j driftJudge) revision(d *finding.Draft) *outsideChange {
	at := slices.IndexFunc(j.Releases, func(r *evidence.Release) bool { return d.Unit != nil && r.Unit().Key() == d.Unit.Key() })
	// Without state, nothing says that the helm command is not the way in which the release is deployed.
	if at < 0 || j.Releases[at].InState == nil {
		return nil
	}
	newest := j.Releases[at].Newest()
	if !d.Is(finding.UpgradedByHand) && !newest.OutsideTerraform() {
		return nil
	}
	change := &outsideChange{verb: "upgraded", writer: newest.Writer, time: newest.Created}
	switch {
	case d.Is(finding.RolledBack):
		change.verb = "rolled back"
	case d.Is(finding.ReleaseFailed, finding.ReleaseStuck):
		change.verb = "changed"
	}
	return change
}

// followsFromDrift reports whether a finding is a consequence of drift. A fault in the pods of a workload that the commit
// changed is not, because an unrelated edit of that workload would then hide a bad deploy.
func (j driftJudge) followsFromDrift(d *finding.Draft) bool {
	isDrift := d.Cause != nil && (j.outsideChange(d.Cause) != nil || j.followsFromDrift(d.Cause))
	return isDrift && (d.Check != CheckRollout || !slices.ContainsFunc(j.unproven, func(r effect.Release) bool { return mayChange(r, d) }))
}

func (j driftJudge) wasProven() bool { return j.Pipeline.AlreadyProven || j.Pipeline.Baseline.Proven }

// applyMayExplain reports whether the apply of a change that is not proven yet may have caused a finding. Removing one object
// may take others with it, as removing a namespace does.
func (j driftJudge) applyMayExplain(d *finding.Draft) bool {
	config := j.Configuration
	switch {
	case config.Later > 0:
		return true
	case j.Pipeline.AlreadyProven:
		return false
	case config.Reach == evidence.ReachUnknown, config.ChangesInfrastructure:
		return true
	}
	removesObject := func(p effect.Part) bool { return p.Input == "" && p.Kind == drift.Removed && len(p.Path) == 0 }
	return slices.ContainsFunc(j.unproven, func(r effect.Release) bool {
		return mayChange(r, d) || r.Kind == drift.Removed || slices.ContainsFunc(r.Parts, removesObject)
	})
}

// mayChange reports whether a change is, or may be, to the object of a finding.
func mayChange(change effect.Release, d *finding.Draft) bool {
	objectsUnknown := change.Status == effect.Unknown || slices.ContainsFunc(change.Parts, func(p effect.Part) bool { return p.Input != "" })
	if isAbout(d, &change) && (objectsUnknown || d.Ref == evidence.Ref{}) {
		return true
	}
	return slices.ContainsFunc(change.Parts, func(p effect.Part) bool { return p.Input == "" && p.Ref == d.Ref })
}

// ApartFromDrift returns the report as it concerns the pull request of a commit, which did not cause the drift. The findings
// that are drift become warnings.
func (r Report) ApartFromDrift() Report {
	r.Findings = slices.Clone(r.Findings)
	for i := range r.Findings {
		if r.Findings[i].Drift {
			r.Findings[i].Verdict = Warn
		}
	}
	r.Verdict = r.Findings.Verdict()
	return r
}

// DriftUndoesChange reports whether drift has overwritten some of what has changed since the baseline.
func (r Report) DriftUndoesChange() bool { return r.hasDriftedChange(effect.NotLive) }

// hasDriftedChange reports whether a changed release or resource has drift, and has the given status.
func (r Report) hasDriftedChange(status effect.Status) bool {
	return r.Change != nil && slices.ContainsFunc(r.Change.Releases, func(c ChangedRelease) bool {
		return c.Status == status.String() && slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Drift && f.Subject == c.Subject })
	})
}

// headlineApartFromDrift is the headline of a report from ApartFromDrift in which nothing else blocks.
func (r Report) headlineApartFromDrift() string {
	switch {
	case r.Unproven() != "":
		return "the commit is not proven to be live, and there is drift: " + r.Drift.Summary
	case r.DriftUndoesChange():
		return "the change was applied, but drift has overwritten part of it: " + r.Drift.Summary
	case r.hasDriftedChange(effect.Unknown), len(r.leftOut()) > 0, !r.TouchedBy(r.Commit):
		return deployedHeadline + "apart from " + prose.List(append(r.leftOut(), "drift")) + ": " + r.Drift.Summary
	}
	return reachedHeadline + ", but unrelated drift closes the gate: " + r.Drift.Summary
}
