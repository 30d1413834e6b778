package sources

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
)

// maxRevisionsSinceCommit limits how many of a release's revisions are read in order to date a commit's change.
const maxRevisionsSinceCommit = 30

// readRevisionsSince returns a release's revisions, newest first, back to the last one from before the commit landed. It
// returns nil if the revisions that were already read go back that far, or if there are too many to read. A record that
// cannot be read leaves a gap, and is no problem: the report then gives no date.
func readRevisionsSince(ctx context.Context, rel release, landed time.Time) []*evidence.Revision {
	known := rel.records.Revisions
	for i, revision := range known {
		if revision.Number != known[0].Number-i {
			break
		}
		if revision.Install || revision.Created.Before(landed) {
			return nil
		}
	}
	index, _ := storage.ReadHistory(ctx, rel.client, rel.namespace, []string{rel.name})
	entries := slices.DeleteFunc(index[rel.id()], func(entry storage.Entry) bool { return entry.Number > known[0].Number })
	if earlier := slices.IndexFunc(entries, func(entry storage.Entry) bool { return entry.Created.Before(landed) }); earlier >= 0 {
		entries = entries[:earlier+1]
	}
	if len(entries) > maxRevisionsSinceCommit {
		return nil
	}
	records := rel.records.Clone()
	var wants []storage.Want
	for _, entry := range entries {
		if !slices.ContainsFunc(known, func(r *evidence.Revision) bool { return r.Number == entry.Number }) {
			wants = append(wants, storage.Want{Release: records, Entry: entry})
		}
	}
	storage.ReadRevisions(ctx, rel.client, wants)
	return records.Revisions
}
