package sources

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// The search for a baseline takes in as many commits as the gate's for a verdict. A job that posts nothing would
// pay for that on every run, and is unlikely to find one.
const (
	maxSearched, maxSearchedUnposted = 4000, 300
	// maxStatusRequests binds only where the forge answers for one commit at a time, or after as many failed commits.
	maxStatusRequests = 120
	// The first batch is the commits that come with the parent when git fetches that. Each further one is larger.
	firstStatusBatch, statusBatchGrowth, maxStatusBatch = 6, 4, 100
)

// statusSearch reads the statuses of the branch from its tip backwards, as far as it is asked to.
type statusSearch struct {
	*branch
	statuses Statuses
	// limit is how many commits before the one under test may be read.
	limit int

	read   []postedOn
	unread []string
	// line holds the commit that landed, and those before it that have been listed.
	line            []string
	batch, requests int
	// unchanged counts the commits, from the one under test backwards, that are known to change no watched
	// file. With changeFound, the next one does.
	unchanged   int
	changeFound bool
}

// postedOn is the statuses of one commit.
type postedOn struct {
	evidence.Posted
	commit string
	// distance is 0 for the commit under test, 1 for its parent, and negative for a later one.
	distance int
}

func newStatusSearch(options Options, b *branch) *statusSearch {
	s := &statusSearch{branch: b, statuses: options.Statuses, limit: maxSearchedUnposted, batch: firstStatusBatch}
	if options.StatusesRequired {
		s.limit = maxSearched
	}
	s.unread, s.line = slices.Concat([]string{b.Commit}, b.ancestry.Later), []string{b.ancestry.Landing}
	slices.Reverse(s.unread)
	return s
}

// each visits the commits from the tip backwards, until visit is done or there are no more.
func (s *statusSearch) each(ctx context.Context, visit func(postedOn) (done bool, err error)) error {
	for i := 0; ; i++ {
		if i == len(s.read) {
			if err := s.readMore(ctx); err != nil || i == len(s.read) {
				return err
			}
		}
		if done, err := visit(s.read[i]); done || err != nil {
			return err
		}
	}
}

func (s *statusSearch) readMore(ctx context.Context) error {
	if s.requests >= maxStatusRequests {
		return nil
	}
	for len(s.unread) < s.batch+1 && len(s.line) <= s.limit {
		parent, err := s.repo.Parent(ctx, s.line[len(s.line)-1], s.Tip)
		if err != nil {
			return err
		} else if parent == "" {
			break
		}
		s.line, s.unread = append(s.line, parent), append(s.unread, parent)
	}
	if len(s.unread) == 0 {
		return nil
	}
	posted, err := s.statuses.Posted(ctx, s.unread)
	for i, each := range posted {
		s.read = append(s.read, postedOn{Posted: each, commit: s.unread[i], distance: len(s.read) - len(s.ancestry.Later)})
	}
	s.unread, s.batch, s.requests = s.unread[len(posted):], min(s.batch*statusBatchGrowth, maxStatusBatch-1), s.requests+1
	return err
}

// lookBehind reports whether a commit has ever been proven, and returns a failure of it that no proof has followed.
// Drift may have failed it since it was proven, and a timeout may have replaced a failure.
func (s *statusSearch) lookBehind(ctx context.Context, on postedOn) (wasProven bool, _ *evidence.FailedVerification, err error) {
	history := []evidence.PostedVerdict{on.Verdict}
	if on.Verdict.Blocks && !on.Verdict.First && s.requests < maxStatusRequests {
		s.requests++
		if history, err = s.statuses.Verdicts(ctx, on.commit); err != nil {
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
		commit := s.line[s.unchanged]
		parent, err := s.repo.Parent(ctx, commit, s.Tip)
		same := false
		if err == nil {
			same, _ = s.leavesWatchedFiles(ctx, parent, commit, s.Commit)
		}
		if s.changeFound = !same; same {
			s.unchanged++
		}
	}
	return distance <= s.unchanged
}
