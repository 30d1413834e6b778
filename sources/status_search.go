package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// The search for a baseline takes in as many commits as the gate's for a verdict. A job that posts nothing would
// pay for that on every run, and is unlikely to find one.
const (
	maxCommitsSearched, maxCommitsSearchedIfOptional = 4000, 300
	// maxStatusRequests binds only where the forge answers for one commit at a time, or after as many failed commits.
	maxStatusRequests = 120
)

// statusSearch reads the statuses of the branch from its tip backwards, as far as it is asked to.
type statusSearch struct {
	branch
	statuses Statuses
	// limit is how many commits before the one under test may be read.
	limit int

	walk forge.StatusWalk[evidence.Posted]
	// line holds the commit that landed, and those before it that have been listed.
	firstParents []string
	// unchanged counts the commits, from the one under test backwards, that are known to change no watched
	// file. With changeFound, the next one does.
	unchanged   int
	changeFound bool
}

// commitStatuses is the statuses of one commit.
type commitStatuses struct {
	evidence.Posted
	commit string
	// distance is 0 for the commit under test, 1 for its parent, and negative for a later one.
	distance int
}

func newStatusSearch(settings pipelineSettings, b branch) *statusSearch {
	s := &statusSearch{branch: b, statuses: settings.statuses, limit: maxCommitsSearchedIfOptional, firstParents: []string{b.ancestry.Landing}}
	if settings.statusesRequired {
		s.limit = maxCommitsSearched
	}
	s.walk = forge.StatusWalk[evidence.Posted]{
		Read: s.statuses.Posted, Commits: slices.Concat([]string{b.Commit}, b.ancestry.Later), Next: s.olderCommit,
		// The first batch is the commits that come with the parent when git fetches that.
		BatchSizes: []int{7, 25, 97, 100}, MaxRequests: maxStatusRequests,
	}
	slices.Reverse(s.walk.Commits)
	return s
}

// olderCommit adds the parent of the oldest commit to line, and returns it. It is "" at the limit or the first commit.
func (s *statusSearch) olderCommit(ctx context.Context) (string, error) {
	if len(s.firstParents) > s.limit {
		return "", nil
	}
	parent, err := s.repo.Parent(ctx, s.firstParents[len(s.firstParents)-1], s.Tip)
	if err == nil && parent != "" {
		s.firstParents = append(s.firstParents, parent)
	}
	return parent, err
}

// each visits the commits from the tip backwards, until visit is done or there are no more.
func (s *statusSearch) each(ctx context.Context, visit func(commitStatuses) (done bool, err error)) error {
	for i, statuses := range s.walk.All(ctx) {
		done, err := visit(commitStatuses{Posted: statuses, commit: s.walk.Commits[i], distance: i - len(s.ancestry.Later)})
		if done || err != nil {
			return err
		}
	}
	return s.walk.Err()
}

// readVerdictHistory reports whether a commit has ever been proven, and returns a failure of it that no proof has followed.
// Drift may have failed it since it was proven, and a timeout may have replaced a failure.
func (s *statusSearch) readVerdictHistory(
	ctx context.Context, posted commitStatuses,
) (wasProven bool, _ *evidence.FailedVerification, err error) {
	history := []evidence.PostedVerdict{posted.Verdict}
	if posted.Verdict.Blocks && !posted.Verdict.First && s.walk.HasBudget() {
		s.walk.Requests++
		if history, err = s.statuses.Verdicts(ctx, posted.commit); err != nil {
			return false, nil, err
		}
	}
	proven := slices.IndexFunc(history, func(v evidence.PostedVerdict) bool { return v.Proven })
	failed := slices.IndexFunc(history, func(v evidence.PostedVerdict) bool { return v.Failure != nil })
	if failed < 0 || proven >= 0 && proven < failed {
		return proven >= 0, nil, nil
	}
	return proven >= 0, history[failed].Failure, nil
}

// hasSameFiles reports whether no watched file has changed in the last so many commits, up to the one under test.
// What cannot be read counts as changed.
func (s *statusSearch) hasSameFiles(ctx context.Context, distance int) bool {
	for !s.changeFound && s.unchanged < distance {
		commit := s.firstParents[s.unchanged]
		parent, err := s.repo.Parent(ctx, commit, s.Tip)
		same := false
		if err == nil {
			same, _ = s.haveSameWatchedFiles(ctx, parent, commit, s.Commit)
		}
		s.changeFound = !same
		if same {
			s.unchanged++
		}
	}
	return distance <= s.unchanged
}
