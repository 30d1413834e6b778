package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// These limit the search for a baseline. When statuses are required, the search goes back as far as the gate's search
// for a verdict. A job that posts no statuses searches less far, because it would pay for the whole search on every run
// and is unlikely to find a baseline.
const (
	maxCommitsSearched, maxCommitsSearchedIfOptional = 4000, 300
	// maxStatusRequests is reached only if the forge answers for one commit at a time, or after that many failed
	// commits.
	maxStatusRequests = 120
)

// statusSearch reads the commit statuses of the branch from its tip backwards. It fetches them only as they are needed.
type statusSearch struct {
	branch
	statuses Statuses
	// limit is how many commits before the one under test may be read.
	limit int

	walk forge.StatusWalk[evidence.Posted]
	// firstParents starts with the commit that brought the commit under test onto the branch, followed by the ancestors
	// that have been listed so far.
	firstParents []string
	// unchanged counts the commits, from the one under test backwards, that are known to change no watched file.
	// changeFound means that the commit before those does change one.
	unchanged   int
	changeFound bool
}

// commitStatuses holds the statuses of one commit, and its position on the branch.
type commitStatuses struct {
	evidence.Posted
	commit string
	// distance is 0 for the commit under test, 1 for its parent, and negative for a later one.
	distance int
}

func newStatusSearch(settings pipelineSettings, b branch) *statusSearch {
	s := &statusSearch{
		branch: b, statuses: settings.statuses, limit: maxCommitsSearchedIfOptional, firstParents: []string{b.ancestry.Landing},
	}
	if settings.statusesRequired {
		s.limit = maxCommitsSearched
	}
	s.walk = forge.StatusWalk[evidence.Posted]{
		Read: s.statuses.Posted, Commits: slices.Concat([]string{b.Commit}, b.ancestry.Later), Next: s.olderCommit,
		// The first batch is limited to the commits that git has already fetched along with the parent.
		BatchSizes: []int{7, 25, 97, 100}, MaxRequests: maxStatusRequests,
	}
	slices.Reverse(s.walk.Commits)
	return s
}

// olderCommit appends the next older commit to firstParents, and returns it. It returns "" at the search's limit, and
// at the start of history.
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

// readVerdictHistory reports whether a commit has ever been proven. It also returns the commit's newest failure, unless
// a proof came after that failure.
//
// The current status is not enough for either answer: a proven commit may have failed later because of drift, and a
// timeout may have replaced a failure.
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

// hasSameFiles reports whether the watched files are the same at the commit under test as they were distance commits
// earlier, with no change in between. A commit that cannot be read counts as a change.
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
