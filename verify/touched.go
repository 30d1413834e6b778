package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Touched reports whether the verified commit, or a commit since the baseline, changed a watched file. It is also true
// when that is not known.
func (r Report) Touched() bool { return !r.Untouched }

// TouchedBy reports whether one commit since the baseline changed a watched file. It is also true when that is not known.
func (r Report) TouchedBy(commit string) bool {
	return r.Touched() && (len(r.ChangedBy) == 0 || slices.Contains(r.ChangedBy, commit))
}

// addMerges records which commits changed a watched file.
func (r *Report) addMerges(ev *evidence.Evidence) {
	r.ChangedBy = mapSlice(ev.Merges.SinceBaseline, func(m evidence.Merge) string { return m.Commit })
	r.Untouched = ev.Merges.Known && len(r.ChangedBy) == 0 && ev.Configuration.Reach == evidence.ReachesNothing
}
