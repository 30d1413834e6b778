package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// maxPullRequestLookups limits the requests for the pull requests of earlier commits. A commit beyond it is named
// without its pull request.
const maxPullRequestLookups = 10

// merges is the result of listing the commits that changed a watched file.
type merges struct {
	evidence.Merges
	// comparison is the comparison whose baseline the list goes back to.
	comparison *comparison
}

// readMerges lists the commits since the baseline that changed a watched file, and finds the pull requests of those that
// a report may name. It returns previous unless the comparison has changed. statuses may be nil.
func readMerges(ctx context.Context, statuses Statuses, s Snapshot, previous merges) merges {
	if previous.comparison == s.comparison {
		return previous
	}
	found := merges{Merges: listMerges(ctx, s), comparison: s.comparison}
	if statuses == nil || s.comparison == nil || s.pipeline.Problem != nil {
		return found
	}
	found.PullRequests = map[string]int{}
	for _, commit := range possibleOrigins(found.Merges, s.comparison.Configuration) {
		_, isKnown := found.PullRequests[commit]
		if commit == "" || commit == s.branch.Commit || isKnown || len(found.PullRequests) == maxPullRequestLookups {
			continue
		}
		// The number decides no verdict. If it cannot be read, the report names the commit alone.
		found.PullRequests[commit], _ = statuses.PullRequestOf(ctx, commit, s.branch.Name)
	}
	return found
}

// listMerges walks from the commit under test back to the baseline. If the history cannot be read, nothing is known.
func listMerges(ctx context.Context, s Snapshot) evidence.Merges {
	found, b, baseline := evidence.Merges{Known: true}, &s.branch, s.pipeline.Baseline
	commits := baseline.Distance
	if s.pipeline.failures[baseline.Commit] != nil {
		commits++
	}
	switch {
	case s.effects.reach == evidence.ReachUnknown:
		return evidence.Merges{}
	case s.effects.reach == evidence.ReachesRoot && commits == 1:
		// This is the usual case, and it needs no evaluation of which files are watched.
		found.SinceBaseline = []evidence.Merge{{Commit: b.Commit}}
		return found
	}
	config, err := b.configAt(ctx, b.Commit)
	var failure *evidence.FailedVerification
	for distance, sha := 0, b.ancestry.Landing; err == nil && distance < commits; distance++ {
		var commit evidence.Commit
		commit, sha, err = b.describe(ctx, sha, b.Tip, config)
		if distance == 0 {
			commit.SHA = b.Commit
		}
		if failure == nil {
			failure = s.pipeline.failures[commit.SHA]
		}
		if len(commit.Watched) == 0 {
			continue
		}
		merge := evidence.Merge{Commit: commit.SHA, Failure: failure}
		failure = nil
		if distance == baseline.Distance {
			found.Baseline = &merge
		} else {
			found.SinceBaseline = append(found.SinceBaseline, merge)
		}
	}
	if err != nil {
		return evidence.Merges{}
	}
	return found
}

// possibleOrigins lists the commits at which a failure may have begun: the newest merge, each merge that failed in another
// way than the one before it, and each commit whose change state lacks.
func possibleOrigins(found evidence.Merges, configuration evidence.Configuration) []string {
	var commits []string
	all := found.SinceBaseline
	if found.Baseline != nil {
		all = append(slices.Clip(all), *found.Baseline)
	}
	for i, merge := range all {
		failure := merge.Failure
		isFirstFailure := failure != nil && (i == len(all)-1 || !all[i+1].Failure.Matches(failure.Check, failure.Summary))
		if i == 0 || isFirstFailure {
			commits = append(commits, merge.Commit)
		}
	}
	for _, resource := range slices.Concat(configuration.All(), configuration.Others) {
		commits = append(commits, resource.IntroducedBy)
	}
	return commits
}
