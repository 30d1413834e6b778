package verify

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// CommitChange lists what has changed since the baseline, and says whether each part is live in the cluster. The baseline
// is usually the commit's parent. A part that is not live also has a finding.
type CommitChange struct {
	Summary string `json:"summary"`
	// LiveSince is when the last part of the change reached the cluster. It is zero unless all of the change is live, and
	// each release's Since is known.
	LiveSince time.Time        `json:"liveSince,omitzero"`
	Releases  []ChangedRelease `json:"releases,omitempty"`
}

// ChangedRelease is a release, or another resource, that the commit added, removed or changed.
type ChangedRelease struct {
	Subject string `json:"subject"`
	Cluster string `json:"cluster,omitempty"`
	Kind    string `json:"kind"`
	// Status is the worst status among the parts. From worst to best: not-live, unknown, applied, superseded and live. It
	// is no-effect when no object changes.
	Status string `json:"status"`
	// Since is when the cluster got the whole change. It is set only if the status is live or superseded. Until is when a
	// later revision changed some of it again. Each is nil unless the evidence shows it.
	Since *Moment `json:"since,omitempty"`
	Until *Moment `json:"until,omitempty"`
	// Chart is set if the commit changes the version of the release's chart.
	Chart *ChartChange `json:"chart,omitempty"`
	// Parts starts with those that are not-live or unknown, and is otherwise sorted by impact. Omitted counts the parts that
	// were left out to stay within maxOtherFields.
	Parts   []ChangedPart `json:"parts,omitempty"`
	Omitted int           `json:"omitted,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
}

// ChangedPart is a Kubernetes object or one of its fields. If the objects are not known, it is an argument of the
// helm_release instead, and Path is a path within the Helm values.
type ChangedPart struct {
	Object   string `json:"object,omitempty"`
	Argument string `json:"argument,omitempty"`
	Path     string `json:"path,omitempty"`
	Kind     string `json:"kind"`
	Before   any    `json:"before,omitempty"`
	After    any    `json:"after,omitempty"`
	Redacted bool   `json:"redacted,omitempty"`
	Status   string `json:"status"`
	Impact   Impact `json:"impact,omitempty"`
	// Pods is "replaced" if the field makes a workload replace its pods.
	Pods string `json:"pods,omitempty"`
}

// Moment is when something was written to the cluster.
type Moment struct {
	Time time.Time `json:"time"`
	// Revision is the Helm revision that was stored then. It is 0 if the time is from an object's own metadata.
	Revision int `json:"revision,omitempty"`
}

func momentOf(m *effect.Moment) *Moment {
	if m == nil {
		return nil
	}
	return &Moment{Time: m.Time.UTC(), Revision: m.Revision}
}

// redactChange returns the report's description of what the commit changed, without secrets. It returns nil if the commit
// could not be compared with the baseline. common is the redactor that is not specific to any unit.
func redactChange(in checks.Input, releases []effect.Release, drafts []*finding.Draft, common *redact.Redactor) *CommitChange {
	if in.Configuration.Reach == evidence.ReachUnknown {
		return nil
	}
	effect.Sort(releases)
	change := &CommitChange{Summary: prose.Sanitize(common.OwnText(summarizeChange(in, releases))), LiveSince: liveSince(in, releases, drafts)}
	for _, release := range releases {
		change.Releases = append(change.Releases, redactRelease(release, common))
	}
	return change
}

// liveSince returns when the last part of the change reached the cluster. It returns the zero time if any part is not live
// or has no date, or if a workload that the change gives new pods has a blocking finding about its rollout.
func liveSince(in checks.Input, releases []effect.Release, drafts []*finding.Draft) time.Time {
	if slices.ContainsFunc(in.Configuration.Gaps, func(gap evidence.Unevaluated) bool { return gap.Changed }) {
		return time.Time{}
	}
	var latest time.Time
	for _, release := range releases {
		holdsUpPods := func(d *finding.Draft) bool {
			return d.Check == CheckRollout && d.Verdict.Blocks() && isAbout(d, &release) &&
				slices.ContainsFunc(release.Parts, func(p effect.Part) bool { return p.Ref == d.Ref && (p.ReplacesPods || len(p.Path) == 0) })
		}
		switch {
		case release.Status == effect.NoEffect:
		case release.Status != effect.Live, release.Since == nil, slices.ContainsFunc(drafts, holdsUpPods):
			return time.Time{}
		case release.Since.Time.After(latest):
			latest = release.Since.Time
		}
	}
	return latest.UTC()
}

// summarizeChange says in one line what the commit changes, such as "af590ab changes 2 releases".
func summarizeChange(in checks.Input, touched []effect.Release) string {
	resources := 0
	for _, each := range touched {
		if each.Configured.Type != "" {
			resources++
		}
	}
	units := prose.Units(len(touched)-resources, resources)
	commit := evidence.Short(in.Branch.Commit)
	baseline := in.Pipeline.Baseline
	if baseline.Distance > 1 && in.Configuration.Reach == evidence.ReachesRoot {
		commit += ", with what was merged after " + evidence.Short(baseline.Commit) + ","
	}
	var gaps []string
	for _, gap := range in.Configuration.Gaps {
		if gap.Changed {
			gaps = append(gaps, gap.Address)
		}
	}
	unknown := prose.List(gaps) + ", which cannot be evaluated"
	switch {
	case len(touched) > 0 && len(gaps) > 0:
		return commit + " changes " + units + ", and " + unknown
	case len(touched) > 0:
		return commit + " changes " + units
	case len(gaps) > 0:
		return commit + " changes " + unknown
	case in.Configuration.Reach == evidence.ReachesNothing:
		return commit + " changes nothing that is deployed from " + in.Configuration.Dir
	}
	return commit + " changes no release or object that was checked"
}

// redactRelease returns the change to one release or other resource, without secrets.
func redactRelease(r effect.Release, secrets *redact.Redactor) ChangedRelease {
	out := ChangedRelease{Subject: prose.Sanitize(r.Configured.ID()), Kind: string(r.Kind), Status: r.Status.String()}
	unit := &evidence.Unit{Inputs: r.Configured.Inputs}
	if r.Installed != nil {
		out.Cluster = prose.Sanitize(r.Installed.Cluster.Name)
		// An EKS add-on's unit does not hold the commit's values, so the secrets must come from the configured inputs.
		if r.Configured.Type == "" || r.Configured.Object != nil {
			unit = r.Installed
		}
	}
	// Collecting a unit's secrets is slow. It is not needed if the parts only name objects and quote no values.
	if slices.ContainsFunc(r.Parts, func(p effect.Part) bool { return p.Want != nil || p.Got != nil }) {
		secrets = secrets.For(unit)
	}
	safe := func(text string) string { return prose.Sanitize(secrets.OwnText(text)) }
	out.Notes = mapSlice(r.Notes, safe)
	out.Chart, out.Since, out.Until = redactChart(r.Chart(), safe), momentOf(r.Since), momentOf(r.Until)
	var parts []effect.Part
	parts, out.Omitted = withinLimit(r.Parts, func(p effect.Part) (evidence.Ref, Impact) { return p.Ref, p.Weight() })
	for _, p := range parts {
		part := ChangedPart{Argument: p.Input, Path: prose.Sanitize(secrets.Path(p.Path)), Kind: string(p.Kind), Status: p.Status.String()}
		part.Impact = p.Impact
		if p.ReplacesPods {
			part.Pods = string(forecast.PodsReplaced)
		}
		if p.Input == "" {
			part.Object = safe(p.Ref.String())
		}
		if p.Input == evidence.ValuesArgument {
			part.Redacted = p.Sensitive || secrets.HidesValue(p.Difference)
		} else {
			part.Redacted = p.Sensitive || secrets.HidesField(p.Ref, p.Difference)
		}
		if !part.Redacted {
			part.Before, part.After = p.Got, p.Want
		} else if after, before, ok := secrets.MaskLines(p.Ref, p.Difference); ok && !p.Sensitive && p.Input == "" {
			part.Before, part.After, part.Redacted = before, after, false
		}
		out.Parts = append(out.Parts, part)
	}
	return out
}
