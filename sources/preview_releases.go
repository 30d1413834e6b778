package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// This file keeps the cost of a preview in proportion to the pull request. Of a release that the apply leaves alone, only the
// labels of Helm's records are read. Its records and objects are read after all if a check turns out to need them.

// proposals is the stage of a preview that evaluates the commit.
type proposals struct {
	*tfcompare.Proposals
	err error
	// comparison is the one that they were made from.
	comparison *comparison
	// leftAlone holds the releases that the apply does not write, as long as Helm has them deployed.
	leftAlone map[*evidence.ReleaseInState]bool
}

// readProposals evaluates the commit, unless the snapshot's proposals are up to date or the preview cannot go on.
func readProposals(ctx context.Context, settings comparisonSettings, s Snapshot) proposals {
	if s.proposals.comparison == s.comparison && s.proposals.Proposals != nil {
		return s.proposals
	}
	next := proposals{comparison: s.comparison, leftAlone: map[*evidence.ReleaseInState]bool{}}
	s.selection = selection{} // it is from an earlier round, and is made again after this stage
	if s.previewProblem() != nil {
		return next
	}
	if next.Proposals, next.err = propose(ctx, settings, s); next.err != nil {
		return next
	}
	s.proposals = next
	local := &previewCharts{snapshot: s}
	for _, p := range next.All {
		if p.Release != nil {
			next.leftAlone[p.Release] = predict.LeavesAlone(p, local.of(ctx, p, nil))
		}
	}
	return next
}

// readRecordsInUse decodes the records of one cluster's releases. It leaves out those that a preview can do without, and marks
// them as only listed.
func readRecordsInUse(ctx context.Context, client *kube.Client, sameCluster []*release) {
	var needed []*release
	for _, r := range sameCluster {
		entries := r.records.Entries
		if r.isLeftAlone && len(entries) > 0 && entries[0].Status == "deployed" {
			r.records.OnlyListed, r.records.Revisions = true, []*evidence.Revision{{Number: entries[0].Number, Status: entries[0].Status}}
		} else {
			needed = append(needed, r)
		}
	}
	decodeRecords(ctx, client, needed)

	// The time at which a release was first deployed shows whether this is the cluster that state means. One release for each
	// provider is proof enough. Without that proof, the checks need the times of them all.
	for _, sameProvider := range parallel.Group(withFirstDeployed(sameCluster), func(r *release) string { return r.inState.Alias }) {
		for _, more := range [][]*release{sameProvider[:1], sameProvider} {
			if !slices.ContainsFunc(sameProvider, provesCluster) {
				decodeRecords(ctx, client, onlyListed(more))
			}
		}
	}
}

func withFirstDeployed(all []*release) []*release {
	return slices.DeleteFunc(slices.Clone(all), func(r *release) bool { return r.inState == nil || r.inState.FirstDeployed.IsZero() })
}

func provesCluster(r *release) bool {
	newest := r.records.Newest()
	return r.records.Problem == nil && newest != nil && newest.FirstDeployed.Unix() == r.inState.FirstDeployed.Unix()
}

func onlyListed(all []*release) []*release {
	return slices.DeleteFunc(slices.Clone(all), func(r *release) bool { return !r.records.OnlyListed })
}

// decodeRecords reads the recent revisions of releases whose records have been listed.
func decodeRecords(ctx context.Context, client *kube.Client, sameCluster []*release) {
	var wants []storage.Want
	for _, r := range sameCluster {
		r.records.OnlyListed, r.records.Revisions = false, nil
		for _, entry := range storage.Recent(r.records.Entries) {
			wants = append(wants, storage.Want{Release: r.records, Entry: entry})
		}
	}
	storage.ReadRevisions(ctx, client, wants)
}
