package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/effect"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// CommitChange is what has changed since the baseline, which is usually the commit's parent, and whether each
// part is live. A part that is not live has a finding.
type CommitChange struct {
	Summary  string           `json:"summary"`
	Releases []ChangedRelease `json:"releases,omitempty"`
}

// ChangedRelease is a release, or another resource, that the commit added, removed or changed.
type ChangedRelease struct {
	Subject string `json:"subject"`
	Cluster string `json:"cluster,omitempty"`
	Kind    string `json:"kind"`
	// Status is the least settled of its parts': not-live, unknown, applied, superseded or live.
	// It is no-effect when no object changes.
	Status string `json:"status"`
	// Parts has first those that are not live. Omitted counts those beyond maxParts.
	Parts   []ChangedPart `json:"parts,omitempty"`
	Omitted int           `json:"omitted,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
}

// ChangedPart is an object or a field of one. Where those are not known it is an argument of the
// helm_release, and Path is within the values.
type ChangedPart struct {
	Object   string `json:"object,omitempty"`
	Argument string `json:"argument,omitempty"`
	Path     string `json:"path,omitempty"`
	Kind     string `json:"kind"`
	Before   any    `json:"before,omitempty"`
	After    any    `json:"after,omitempty"`
	Redacted bool   `json:"redacted,omitempty"`
	Status   string `json:"status"`
}

// maxParts keeps a new version of a large chart from filling the report.
const maxParts = 100

// redactChange is to the commit's change what publish is to findings. It is nil if that is not known.
func redactChange(in checks.Input, releases []effect.Release, common *redact.Redactor) *CommitChange {
	if in.Configuration.Reach == evidence.ReachUnknown {
		return nil
	}
	slices.SortStableFunc(releases, func(a, b effect.Release) int { return int(b.Status - a.Status) })
	change := &CommitChange{Summary: prose.Sanitize(common.Own(summarizeChange(in, releases)))}
	for _, release := range releases {
		change.Releases = append(change.Releases, redactRelease(release, common))
	}
	return change
}

func summarizeChange(in checks.Input, touched []effect.Release) string {
	resources := 0
	for _, each := range touched {
		if each.Declared.Type != "" {
			resources++
		}
	}
	units := prose.Units(len(touched)-resources, resources)
	commit := evidence.Short(in.Branch.Commit)
	if baseline := in.Pipeline.Baseline; baseline.Distance > 1 && in.Configuration.Reach == evidence.ReachesRoot {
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

func redactRelease(r effect.Release, secrets *redact.Redactor) ChangedRelease {
	out := ChangedRelease{Subject: prose.Sanitize(r.Declared.ID()), Kind: string(r.Kind), Status: r.Status.String()}
	unit := &evidence.Unit{Inputs: r.Declared.Inputs}
	if r.Installed != nil {
		out.Cluster = prose.Sanitize(r.Installed.Cluster.Name)
		// An add-on's unit knows nothing of the commit's values.
		if r.Declared.Type == "" || r.Declared.Object != nil {
			unit = r.Installed
		}
	}
	// Collecting a unit's secrets is the costly part, and a list of objects quotes only their names.
	if slices.ContainsFunc(r.Parts, func(p effect.Part) bool { return p.Want != nil || p.Got != nil }) {
		secrets = secrets.For(unit)
	}
	own := func(text string) string { return prose.Sanitize(secrets.Own(text)) }
	out.Notes = mapSlice(r.Notes, own)
	slices.SortStableFunc(r.Parts, func(a, b effect.Part) int { return int(b.Status - a.Status) })
	out.Omitted = max(len(r.Parts)-maxParts, 0)
	for _, p := range r.Parts[:len(r.Parts)-out.Omitted] {
		part := ChangedPart{Argument: p.Input, Path: prose.Sanitize(secrets.Path(p.Path)), Kind: string(p.Kind), Status: p.Status.String()}
		if p.Input == "" {
			part.Object = own(p.Ref.String())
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
