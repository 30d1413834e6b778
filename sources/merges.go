package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
)

// merges is the result of listing the commits since the baseline that changed a watched file.
type merges struct {
	evidence.Merges
	// comparison is the comparison whose baseline the list goes back to.
	comparison *comparison
}

// readMerges lists the commits since the baseline that changed a watched file. It returns previous unless the
// comparison has changed.
func readMerges(ctx context.Context, s Snapshot, previous merges) merges {
	if previous.comparison == s.comparison {
		return previous
	}
	found, b, baseline := merges{comparison: s.comparison}, &s.branch, s.pipeline.Baseline
	switch {
	case s.effects.reach == evidence.ReachUnknown:
		return found
	case s.effects.reach == evidence.ReachesRoot && baseline.Distance == 1:
		// This is the usual case, and it needs no evaluation of which files are watched.
		found.Known, found.SinceBaseline = true, []evidence.Merge{{Commit: b.Commit}}
		return found
	}
	config, err := b.configAt(ctx, b.Commit)
	for distance, sha := 0, b.ancestry.Landing; err == nil && distance < baseline.Distance; distance++ {
		var commit evidence.Commit
		commit, sha, err = b.describe(ctx, sha, b.Tip, config)
		if distance == 0 {
			commit.SHA = b.Commit
		}
		if len(commit.Watched) > 0 {
			found.SinceBaseline = append(found.SinceBaseline, evidence.Merge{Commit: commit.SHA})
		}
	}
	if err != nil {
		return merges{comparison: s.comparison}
	}
	found.Known = true
	return found
}
