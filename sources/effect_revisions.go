package sources

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// revisionsAround returns the revision that applied the commit's change and the one before it, or nil.
func revisionsAround(t touched, target *release, b evidence.Branch) (before, after *evidence.Revision) {
	records := target.records
	for _, revision := range slices.Backward(records.Revisions) {
		previous := records.Before(revision)
		if !revision.Applied() || previous == nil || revision.OutsideTerraform() {
			continue
		}
		all, news := true, false
		for _, change := range t.declared.Changes {
			all = all && revisionHolds(revision, change, target.intent)
			news = news || !revisionHolds(previous, change, target.intent)
		}
		// Nothing in a record says which files made it, so for those its date has to serve.
		if len(t.declared.Changes) == 0 {
			news = revision.Created.After(b.Landed) && !previous.Created.After(b.Landed) && len(target.render.EditedFiles) == 0
		}
		if all && news {
			before, after = previous, revision
		}
	}
	return before, after
}

func revisionHolds(revision *evidence.Revision, change evidence.Change, stored *evidence.ReleaseInState) bool {
	switch change.Argument {
	case evidence.ValuesArgument:
		value, found := change.Path.Get(revision.Values)
		got, _ := json.Marshal(value) // both came from JSON or YAML
		want, _ := json.Marshal(change.Want)
		return found != change.WantAbsent && string(got) == string(want)
	case "version":
		// The configuration may hold a range, which state has resolved.
		return change.InState && strings.TrimPrefix(revision.ChartVersion, "v") == strings.TrimPrefix(stored.Version, "v")
	}
	return change.InState
}
