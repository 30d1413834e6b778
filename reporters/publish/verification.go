package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// Verification is a result to post.
type Verification struct {
	Report  verify.Report
	Summary reporters.Summary
	Lineage evidence.Lineage
	// ReadAt is when reading the report's oldest evidence began. A result that was posted after that may be newer.
	ReadAt time.Time
	// StatusesBeforeRead is how many of the commit's statuses are known to be older than the read. ReadAt alone is not
	// enough, because GitHub's timestamps are too coarse to order events within a second or two.
	StatusesBeforeRead int
	// OnlyCorrects means that no comment is created, and that one which reports a pass is kept. PostComments sets it for each
	// pull request.
	OnlyCorrects bool
}

// Posted is the outcome of PostStatus.
type Posted struct {
	// Verdict is the verdict that the commit's status should show: this run's, or that of a result which outranks it.
	Verdict verify.Verdict
	// Superseded means that another run's result outranks this run's.
	Superseded bool
	// Sent means that this run's status may have been written, if only for a moment.
	Sent bool
	// First means that the commit had no result before.
	First bool
	// MayShowBetter means that GitHub may show a better result than Verdict, such as an old pass. It is set only
	// together with an error.
	MayShowBetter bool
}

// PostStatus posts a verification's status on its commit, unless a result that outranks it is already there (see
// isOutrankedBy). If such a result arrives between the read and the write, and is overwritten, PostStatus posts that
// result again.
func (p Poster) PostStatus(ctx context.Context, v Verification) (Posted, error) {
	s := statusWrite{poster: p, verification: v, own: parseStatus(new(p.newVerifyStatus(v, "")))}
	s.Posted = Posted{Verdict: v.Report.Verdict, MayShowBetter: v.Report.Verdict.Blocks()}
	err := Converge(ctx, p.Retry, func() (bool, error) { return s.round(ctx) })
	return s.Posted, err
}

// statusWrite holds the state of PostStatus between its rounds.
type statusWrite struct {
	Posted
	poster       Poster
	verification Verification
	own          Status
	// minHistory is how many statuses the commit must have once GitHub shows this run's write. It is 0 until a write
	// has succeeded.
	minHistory int
}

var errLagging = errors.New("GitHub does not show the status that was just posted")

// round reads the commit's statuses, chooses the status that should be current, and posts it if it is not.
func (s *statusWrite) round(ctx context.Context) (again bool, err error) {
	history, err := s.poster.VerifyHistory(ctx, s.verification.Report.Commit)
	if err != nil {
		return false, err
	}
	if len(history) < s.minHistory {
		return false, errLagging
	}
	current := history.Current()
	if !s.Sent {
		s.First = !current.IsResult()
	}
	outranking, outranked := s.findOutranking(history)
	want := s.own
	switch {
	case outranked && outranking.Verdict.Blocks() && s.hidesOutranking(current):
		// Put back the blocking result that was hidden.
		want = outranking
	case current.IsResult() && (outranked || s.minHistory > 0), s.verification.cannotClear(current):
		// The current result outranks this run's, was posted after this run's write, or is a failure that must stay.
		want = current
	}
	s.Verdict, s.Superseded = want.Verdict, !want.matches(s.own.Status)
	if current.matches(want.Status) {
		s.MayShowBetter = false
		return false, nil
	}
	err = s.poster.Forge.CreateStatus(ctx, s.verification.Report.Commit, want.Status)
	s.Sent = s.Sent || forge.MayHaveWritten(err)
	if err == nil {
		s.minHistory = len(history) + 1
	}
	if want.Verdict == verify.Fail && err == nil {
		s.MayShowBetter = false
		return false, nil // nothing outranks a failure, so go on to close the gates without reading again
	}
	s.MayShowBetter = want.Verdict.Blocks() || s.Sent
	return err == nil, err
}

// hidesOutranking reports whether the current status merely hides a result that outranks this run's, instead of being a
// newer result. That is so if the current status is pending, or is this run's own write.
func (s *statusWrite) hidesOutranking(current Status) bool {
	return !current.IsResult() || (s.Sent && current.matches(s.own.Status))
}

// findOutranking returns the newest result that was posted after this run began to read, and that outranks this run's
// result.
func (s *statusWrite) findOutranking(history History) (Status, bool) {
	sinceRead := history[:max(len(history)-s.verification.StatusesBeforeRead, 0)]
	at := slices.IndexFunc(sinceRead, func(other Status) bool {
		return s.verification.isOutrankedBy(other) && !other.matches(s.own.Status)
	})
	if at < 0 {
		return Status{}, false
	}
	return sinceRead[at], true
}

// cannotClear reports whether a status is a failure that must stay, because this verification is unknown, and so cannot
// tell whether the failure is over.
func (v Verification) cannotClear(other Status) bool {
	return other.Verdict == verify.Fail && v.Report.Verdict == verify.Unknown
}

// isOutrankedBy reports whether another run's status takes precedence over this verification. A status does not say
// when its evidence was read, so when two runs overlap, either may have the newer evidence. A failure then wins: a
// wrong failure costs one more run, but a wrong pass lets a change merge onto a broken deployment.
func (v Verification) isOutrankedBy(other Status) bool {
	overlaps := other.IsResult() && other.CreatedAt.After(v.ReadAt)
	own := v.Report.Verdict
	switch {
	case !overlaps || own == verify.Fail:
		return false
	case own.Blocks():
		return true // this run's verdict is unknown or pending, and any result knows more
	}
	return other.Verdict.Blocks()
}

func (p Poster) newVerifyStatus(v Verification, suffix string) forge.Status {
	description := describeVerification(v.Report, v.Summary)
	if suffix != "" {
		// The status is for an earlier commit, whose own change is another.
		description, _, _ = strings.Cut(description, gistSeparator)
	}
	return p.newStatus(verifyContext, v.Report.Verdict, description, suffix+foundWith(v.Report), cmp.Or(p.RunURL, v.Report.RunURL))
}

// PostComments comments on the verified commit's pull request, and then gives the verdict to the earlier merges that
// are waiting for one. A superseded run posts nothing, unless its own status was briefly visible. In that case it only
// makes the comment agree with the status that won.
func (p Poster) PostComments(ctx context.Context, v Verification, posted Posted) error {
	if posted.Superseded && !posted.Sent {
		return nil
	}
	var number int
	err := p.Retry.Do(ctx, func() (err error) {
		number, err = p.findPullRequest(ctx, v, posted.First)
		return err
	})
	if err == nil && number != 0 {
		err = p.tell(ctx, number, v, posted, isNews(v.Report))
	}
	if err != nil || posted.Superseded {
		return err
	}
	return Converge(ctx, p.Retry, func() (bool, error) { return false, p.publishToEarlier(ctx, v, posted, number) })
}

// indexLagFactor lengthens the pauses between retries, to 6 s in all by default, while GitHub has yet to link a merge
// commit to its pull request.
const indexLagFactor = 4

var errNotIndexed = errors.New("the commit has no pull request yet")

// findPullRequest returns the number of the verified commit's pull request, or 0 for a direct push. Just after a merge
// GitHub may not know the pull request yet, so with justMerged an empty answer is retried.
func (p Poster) findPullRequest(ctx context.Context, v Verification, justMerged bool) (int, error) {
	if v.Lineage.PullRequest != 0 {
		return v.Lineage.PullRequest, nil
	}
	var pull *evidence.PullRequest
	var err error
	retry := p.Retry
	retry.FirstPause *= indexLagFactor
	// Only the empty answer is retried here. An error is returned to the caller, which retries the whole lookup.
	_ = retry.Do(ctx, func() error {
		pull, err = p.Forge.PullRequestOf(ctx, v.Report.Commit, v.Lineage.Branch)
		if justMerged && pull == nil && err == nil {
			return errNotIndexed
		}
		return nil
	})
	if pull == nil {
		return 0, cmp.Or(err, context.Cause(ctx))
	}
	return pull.Number, nil
}
