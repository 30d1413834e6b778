package verify

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Origin is the earlier commit that a failure began with.
type Origin struct {
	Commit string `json:"commit"`
	// PullRequest is 0 for a direct push, and if it is not known.
	PullRequest int `json:"pullRequest,omitempty"`
	// OrEarlier means that other commits before this one changed a watched file too, and were not verified by themselves.
	OrEarlier bool `json:"orEarlier,omitempty"`
}

// String names the commit, as in "af590ab (#12)". Commit statuses quote it, and the gate reads it back.
func (o Origin) String() string {
	name := evidence.Short(o.Commit)
	if o.PullRequest != 0 {
		name += fmt.Sprintf(" (#%d)", o.PullRequest)
	}
	if o.OrEarlier {
		name += " or an earlier commit"
	}
	return name
}

// addOrigin names the earlier commit that the report's failures began with, if there is one. Drift has no such commit.
// drafts must be in the order of the findings.
func (r *Report) addOrigin(ev *evidence.Evidence, drafts []*finding.Draft) {
	if r.Verdict != Fail || r.Drift != nil {
		return
	}
	origin := findOrigin(ev, r.Findings, drafts)
	if origin.Commit != "" && origin.Commit != r.Commit {
		origin.PullRequest = ev.Merges.PullRequests[origin.Commit]
		r.Origin = &origin
	}
}

// findOrigin returns the commit whose change state lacks. Without one, it returns the oldest of the merges that have all
// failed in the way that this verification does, and otherwise the newest merge. It is zero if no commit is in question.
func findOrigin(ev *evidence.Evidence, findings Findings, drafts []*finding.Draft) Origin {
	var failures Findings
	for i, f := range findings {
		if f.Verdict != Fail || f.Drift {
			continue
		}
		if drafts[i].IntroducedBy != "" {
			return Origin{Commit: drafts[i].IntroducedBy}
		}
		failures = append(failures, f)
	}
	merges, unproven := ev.Merges.SinceBaseline, len(ev.Merges.SinceBaseline)
	if ev.Merges.Baseline != nil {
		merges = append(slices.Clip(merges), *ev.Merges.Baseline)
	}
	// at is an index into merges, or -1.
	at := min(unproven, 1) - 1
	for i, merge := range merges {
		isSame := func(f Finding) bool { return merge.Failure.Matches(string(f.Check), f.Summary) }
		if slices.ContainsFunc(failures, isSame) {
			at = i
		} else if merge.Failure != nil {
			break
		}
	}
	if at < 0 {
		return Origin{}
	}
	return Origin{Commit: merges[at].Commit, OrEarlier: at+1 < unproven && merges[at+1].Failure == nil}
}
