package server

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/server/page"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

const (
	// keptChanges is how many recent changes of verdict the page shows for a target.
	keptChanges = 10
	// pullRequestLookups is how many verifications ask for a commit's pull request. Just after a merge GitHub may not know it yet,
	// and a direct push never has one.
	pullRequestLookups = 3
)

// history is how a target's verdict came to be what it is.
type history struct {
	// changes is newest first. The slice is replaced and never modified, so a copy of the history can be read without a lock.
	changes []page.Change
	date
	// foundAt is when the service found the verdict. failure is the date of the failure that the verdict unknown has replaced, or zero.
	foundAt time.Time
	failure date
	// hasKnownVerdict means that the target has had a verdict other than unknown since the service started.
	hasKnownVerdict bool

	// awaitsStatuses means that GitHub has yet to be asked when the verdict began. lookups counts the times that it was asked for the
	// newest commit's pull request.
	awaitsStatuses, isAsking bool
	lookups                  int
}

// date says when a target got its verdict.
type date struct {
	since time.Time
	// sinceMayBeOlder means that the service found the verdict at its start, and that nothing has told it when the verdict began.
	sinceMayBeOlder bool
}

// note records what is shown for a target, and when that was found.
func (h *history) note(report verify.Report, summary string, at time.Time) {
	commit := page.Commit{
		SHA: report.Commit, Title: report.CommitTitle, Author: report.CommitAuthor, PullRequest: pullRequestInTitle(report.CommitTitle),
	}
	newest, earlier := page.Change{At: at, Verdict: report.Verdict, Summary: summary, Commit: commit}, h.changes
	var last page.Change
	if len(earlier) > 0 {
		last = earlier[0]
	}
	if last.Commit.SHA == commit.SHA {
		// A report that could not be read in full lacks these.
		newest.Commit.Title, newest.Commit.Author = cmp.Or(commit.Title, last.Commit.Title), cmp.Or(commit.Author, last.Commit.Author)
		newest.Commit.PullRequest = cmp.Or(last.Commit.PullRequest, commit.PullRequest)
	} else {
		h.lookups = 0
	}
	switch {
	case len(earlier) == 0 || last.Verdict != report.Verdict:
		h.begin(report, at)
		// A later entry keeps the time at which it was found, so that the list stays in order.
		if len(earlier) == 0 {
			newest.At = h.since
		}
	case last.Commit.SHA == commit.SHA:
		newest.At, earlier = last.At, earlier[1:]
	}
	if newest != last {
		h.changes = slices.Concat([]page.Change{newest}, earlier[:min(len(earlier), keptChanges-1)])
	}
}

// begin dates a new verdict. The first one that the service finds began before it started, so the cluster and GitHub are asked when.
// An outage during the start does not count as that first verdict, and a failure that is still there after an outage keeps its date.
func (h *history) begin(report verify.Report, at time.Time) {
	isFirst := !h.hasKnownVerdict && (len(h.changes) == 0 || report.Verdict != verify.Unknown)
	interrupted := h.failure
	h.failure = date{}
	if report.Verdict == verify.Unknown && len(h.changes) > 0 && h.changes[0].Verdict == verify.Fail {
		h.failure = h.date
	}
	h.date, h.foundAt, h.awaitsStatuses = date{since: at, sinceMayBeOlder: isFirst}, at, isFirst
	if report.Verdict == verify.Fail && !interrupted.since.IsZero() {
		h.date = interrupted
	}
	h.hasKnownVerdict = h.hasKnownVerdict || report.Verdict != verify.Unknown
	if began := beganInCluster(report); isFirst && !began.IsZero() && began.Before(at) {
		h.date = date{since: began}
	}
}

// beganInCluster returns when the cluster says that a report's verdict began: when it drifted, or for a pass, when it was last
// deployed to. It returns the zero time if the cluster does not say.
func beganInCluster(report verify.Report) (began time.Time) {
	if report.Verdict == verify.Fail && report.Drift != nil {
		return report.Drift.Time
	}
	if report.Verdict != verify.Pass {
		return began
	}
	if report.Change != nil {
		began = report.Change.LiveSince
	}
	for _, release := range report.Releases {
		if release.Revision != nil && release.Revision.Time.After(began) {
			began = release.Revision.Time
		}
	}
	return began
}

// mergeTitle matches the titles that GitHub gives to the commit of a merge and of a squash.
var mergeTitle = regexp.MustCompile(`^Merge pull request #(\d+) from |\(#(\d+)\)$`)

// pullRequestInTitle returns the pull request that a commit's title names, or 0. That needs no token and no request.
func pullRequestInTitle(title string) (number int) {
	if match := mergeTitle.FindStringSubmatch(title); match != nil {
		number, _ = strconv.Atoi(match[1] + match[2]) // a number that is too large leads nowhere, and does no harm
	}
	return number
}

// completeHistory asks GitHub, in the background, for what a target's history still lacks: when its first verdict began, and its
// commit's pull request. Only the page and the API need those, so a failure is left for the next verification to try again.
func (s *Server) completeHistory(ctx context.Context, t *target, sess *session) {
	connect := sess.request.Sources.Forge // it is nil for a repository that is not on GitHub
	var known status
	var commit string
	isNeeded := false
	t.update(func() {
		// If git has not answered since the start, only the session has a commit.
		known, commit = t.status, cmp.Or(t.status.report.Commit, sess.commit)
		if connect != nil && !known.isAsking && commit != "" && (known.awaitsStatuses || known.lacksPullRequest()) {
			isNeeded, t.status.isAsking = true, true
		}
	})
	if !isNeeded {
		return
	}
	s.watchers.Go(func() {
		defer t.update(func() { t.status.isAsking = false })
		ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
		defer cancel()
		host, err := connect()
		if err != nil || !host.HasQuota(quotaReserve) {
			return
		}
		_ = s.recoverPanic(t, func() { // it is logged
			if known.awaitsStatuses {
				s.dateByStatuses(ctx, t, host, commit, *known.report)
			}
			if known.lacksPullRequest() {
				findPullRequest(ctx, t, host, known.changes[0].Commit.SHA, known.report.Branch)
			}
		})
	})
}

func (h *history) lacksPullRequest() bool {
	commit := h.changes[0].Commit
	return commit.SHA != "" && commit.PullRequest == 0 && h.lookups < pullRequestLookups
}

func findPullRequest(ctx context.Context, t *target, host forge.Forge, commit, branch string) {
	pull, err := host.PullRequestOf(ctx, commit, branch)
	if err != nil {
		return
	}
	t.update(func() {
		h := &t.status.history
		h.changes = slices.Clone(h.changes)
		h.lookups++
		for i := range h.changes {
			if pull != nil && h.changes[i].Commit.SHA == commit {
				h.changes[i].Commit.PullRequest = pull.Number
			}
		}
	})
}

// dateByStatuses dates the first verdict by the statuses of its commit.
func (s *Server) dateByStatuses(ctx context.Context, t *target, host forge.Forge, commit string, report verify.Report) {
	commits := []string{commit}
	if report.Origin != nil {
		commits = append(commits, report.Origin.Commit)
	}
	var histories []publish.History
	for _, commit := range commits {
		statuses, err := publish.Poster{Forge: host, Name: t.statusName()}.VerifyHistory(ctx, commit)
		if err != nil {
			return
		}
		histories = append(histories, statuses)
	}
	t.update(func() { t.status.useStatuses(histories, report, s.metrics.started) })
}

// useStatuses corrects the date of the first verdict by the statuses on GitHub, since those also know of a failure that has come and
// gone. started is when the service started.
func (h *history) useStatuses(histories []publish.History, report verify.Report, started time.Time) {
	if !h.awaitsStatuses || h.changes[0].Verdict != report.Verdict {
		return // the verdict has changed in the meantime
	}
	// began is when GitHub began to show the verdict, if it did at the start. The verdict cannot be older than notBefore.
	var began, notBefore time.Time
	for _, statuses := range histories {
		for _, posted := range statuses {
			isOwn := !posted.CreatedAt.Before(started)
			if showsVerdictOf(posted, report) || isOwn && !posted.IsResult() {
				if !isOwn && (began.IsZero() || posted.CreatedAt.Before(began)) {
					began = posted.CreatedAt.UTC()
				}
				continue
			}
			// Neither a merge nor an outage ends a failure.
			if (report.Verdict != verify.Fail || !posted.Verdict.Blocks()) && posted.CreatedAt.After(notBefore) {
				notBefore = posted.CreatedAt
			}
			break
		}
	}
	h.awaitsStatuses = false
	isRefuted := h.since.Before(notBefore)
	// Drift outlasts merges, so it may be older than all the statuses of its commit.
	isOlderDrift := report.Verdict == verify.Fail && h.since.Before(began) && !isRefuted
	switch {
	case !began.IsZero() && !isOlderDrift:
		h.date = date{since: began}
	case isRefuted:
		h.date = date{since: h.foundAt, sinceMayBeOlder: notBefore.Before(started)}
	}
	if oldest := len(h.changes) - 1; h.changes[oldest].Verdict == report.Verdict {
		h.changes = slices.Clone(h.changes)
		h.changes[oldest].At = h.since
	}
}

// showsVerdictOf reports whether a status stands for a report's verdict. GitHub has one state for both pass and warn, which only
// the description tells apart.
func showsVerdictOf(posted publish.Status, report verify.Report) bool {
	if report.Verdict.Blocks() {
		return posted.Verdict == report.Verdict
	}
	const warned = "warnings"
	return !posted.Verdict.Blocks() && strings.Contains(posted.Description, warned) == strings.Contains(report.Headline(), warned)
}
