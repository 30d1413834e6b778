package releasediff

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// ValueChanges returns how a revision's values differ from Terraform's. It leaves out extra values in the revision if the
// release may rightly hold values that state does not show.
func ValueChanges(release *evidence.Release, revision *evidence.Revision) []drift.Difference {
	changes := slices.DeleteFunc(differences(release, revision), func(d drift.Difference) bool {
		return d.Kind == drift.Added && release.MayHaveExtraValues() || isDroppedNull(release, d)
	})
	return append(changes, DroppedWriteOnly(release, revision)...)
}

func differences(release *evidence.Release, revision *evidence.Revision) []drift.Difference {
	return drift.Values(release.WantedValues(revision), revision.Values)
}

// isDroppedNull reports whether a difference comes from Helm's rule that, with reuse_values, a null removes its key and is
// not stored.
func isDroppedNull(release *evidence.Release, d drift.Difference) bool {
	return release.InState.Reuses() && d.Kind == drift.Removed && d.Want == nil && d.Path.Last().Kind == fieldpath.Field
}

// DroppedNulls names the nulls that reuse_values kept out of the newest revision.
func DroppedNulls(release *evidence.Release) []string {
	return pathsWhere(differences(release, release.Newest()), func(d drift.Difference) bool {
		return isDroppedNull(release, d)
	})
}

// OnlyInHelm names the values that the newest revision has and Terraform does not set.
func OnlyInHelm(release *evidence.Release) []string {
	newest := release.Newest()
	writeOnly := release.WriteOnlyPaths(newest)
	return pathsWhere(drift.Values(release.InState.Values, newest.Values), func(d drift.Difference) bool {
		return d.Kind == drift.Added && !slices.ContainsFunc(writeOnly, func(keys []string) bool {
			return pathOf(keys).Covers(d.Path)
		})
	})
}

// DroppedWriteOnly returns the set_wo values that a revision lacks. The provider sends them only with an install, or with
// an upgrade that raises set_wo_revision. A value also counts as dropped if the revision has the ordinary value that
// set_wo should have overridden.
func DroppedWriteOnly(release *evidence.Release, revision *evidence.Revision) []drift.Difference {
	sentAtInstall := revision.Install && release.InState.WriteOnly && !revision.OutsideTerraform()
	var dropped []drift.Difference
	for _, keys := range release.WriteOnlyPaths(revision) {
		stored, isStored := nested.Lookup(revision.Values, keys)
		ordinary, hasOrdinary := nested.Lookup(release.InState.Values, keys)
		isNotOverridden := hasOrdinary && !sentAtInstall && sameValue(ordinary, stored)
		if !isStored || isNotOverridden {
			dropped = append(dropped, drift.Difference{Path: pathOf(keys), Kind: drift.Removed, Want: unseenValue})
		}
	}
	return dropped
}

// unseenValue is shown in place of a write-only value, which Terraform does not record.
const unseenValue = "(write-only)"

// sameValue compares two Helm values. It allows for Helm storing integers as floats.
func sameValue(a, b any) bool {
	return len(drift.Values(map[string]any{"": a}, map[string]any{"": b})) == 0
}

func pathOf(keys []string) fieldpath.Path {
	path := make(fieldpath.Path, len(keys))
	for i, key := range keys {
		path[i].Name = key
	}
	return path
}

func pathsWhere(differences []drift.Difference, test func(drift.Difference) bool) []string {
	var paths []string
	for _, d := range differences {
		if test(d) {
			paths = append(paths, d.Path.String())
		}
	}
	return paths
}
