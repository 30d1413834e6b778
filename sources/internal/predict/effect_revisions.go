package predict

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// revisionsAround returns the Helm revision that applied a commit's changes, and the one before it. Both are nil if
// no such revision is among those that were read. landed is when the commit reached the deployed branch.
func revisionsAround(release *evidence.Release, changes []evidence.Change, landed time.Time) (before, after *evidence.Revision) {
	for _, revision := range slices.Backward(release.Revisions) {
		previous := release.Before(revision)
		if !revision.Applied() || previous == nil || revision.OutsideTerraform() {
			continue
		}
		hasAll, isFirstToHave := true, false
		for _, change := range changes {
			hasAll = hasAll && revisionHas(revision, change, release.InState)
			isFirstToHave = isFirstToHave || !revisionHas(previous, change, release.InState)
		}
		// The commit changed only the chart's files. A record does not say which commit it was made from, so go by its
		// date.
		if len(changes) == 0 {
			isFirstToHave = revision.Created.After(landed) && !previous.Created.After(landed) && len(release.Render.EditedFiles) == 0
		}
		if hasAll && isFirstToHave {
			before, after = previous, revision
		}
	}
	return before, after
}

// revisionHas reports whether a revision has the new side of a change.
func revisionHas(revision *evidence.Revision, change evidence.Change, inState *evidence.ReleaseInState) bool {
	switch change.Argument {
	case evidence.ValuesArgument:
		value, found := change.Path.Get(revision.Values)
		return found != change.WantAbsent && sameJSON(value, change.Want)
	case "version":
		// The configuration may have a range of versions, which state has resolved.
		return change.InState && sameVersion(revision.ChartVersion, inState.Version)
	}
	return change.InState
}
