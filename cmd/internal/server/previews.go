package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// Previews stop well short of GitHub's limits, so that verdicts and gates have the rest.
const (
	// previewReserve is how many requests of the hourly limit a preview leaves alone.
	previewReserve = 500
	// A preview is made only while all targets together have written less than this in the past minute and hour. One that is due only
	// because the base has moved stops sooner, since every merge asks for one of those for each pull request.
	previewWritesPerMinute = 30
	previewWritesPerHour   = 300
	renewalWritesPerHour   = 150
)

// previewPoll is what the task previewPulls remembers between polls.
type previewPoll struct {
	// byHead holds what is known of each open pull request's head.
	byHead map[string]*previewedHead
}

// previewedHead is the state of the preview of one head.
type previewedHead struct {
	// link is that of the head's status. It names the base that the head was last previewed against, and is how a server that has
	// restarted knows that.
	link string
	// failures counts the attempts since then that gave nothing to post, or could not post it. retryAt is when to try again.
	failures int
	retryAt  time.Time
}

// previewScope is what one comment and one status are about.
type previewScope struct {
	// targets is a single target, or all those of a repository's list.
	targets []*target
	isList  bool
	// name is that of the status and the comment. A list has none.
	name         string
	branch, base string
}

// previewScopeOf returns the targets that a target of the targets file previews for. It returns false if there are none, or if their
// branch is not known yet.
func previewScopeOf(t *target) (scope previewScope, ok bool) {
	scope = previewScope{targets: []*target{t}, name: t.Name}
	t.update(func() {
		if t.listed != nil {
			scope = previewScope{targets: slices.Clone(t.members), isList: true}
		}
	})
	if member := t.membership(); member != nil && member.isPreviewed {
		return scope, false
	}
	first := scope.targets[0]
	first.update(func() { scope.branch, scope.base = first.location.branch, first.status.tip })
	// The operator's own target in a list may be deployed from another branch, which these pull requests do not change.
	scope.targets = slices.DeleteFunc(scope.targets, func(each *target) bool { return cmp.Or(each.Sources.Branch, scope.branch) != scope.branch })
	return scope, scope.base != ""
}

// previewPulls is the task that previews the open pull requests of a target, once for each head and base. It previews one of them, and
// queues itself again, so that a new push never waits behind a long list of others.
func (s *Server) previewPulls(ctx context.Context, t *target) {
	scope, ok := previewScopeOf(t)
	if !ok || s.anyIsFailing(scope.targets) {
		return
	}
	client := s.hub.Client(t.GitHubRepository, s.network(t))
	if !hasRoomForPreview(client, previewWritesPerHour) {
		t.log.Debug("previews are waiting for room in GitHub's rate limit")
		return
	}
	vars, _ := s.Vars() // the preview reports any error
	links := reporters.Links{Server: github.WebAddress(vars), Repository: t.GitHubRepository}
	linkOf := func(head string) string {
		return fmt.Sprintf("%s/%s/compare/%s...%s", links.Server, links.Repository, scope.base, head)
	}
	poster := publish.Poster{
		Forge: client, Name: scope.name, Retry: s.network(t).Retry(), Warn: func(err error) { t.log.Warn(s.redactError(t, err)) },
	}
	pulls, err := s.readPreviewedPulls(ctx, t, poster, scope.branch)
	if err != nil {
		return // the refresh of the gates makes the same requests, and reports their errors
	}
	// While the base is being applied, a preview would describe a cluster that is about to change. A new head gets one all the same.
	isApplying := slices.ContainsFunc(scope.targets, func(each *target) bool { return s.view(each).Verdict == verify.Pending })
	pull, ok := t.previewPoll.next(pulls, s.Clock.Now(), linkOf, !isApplying && hasRoomForPreview(client, renewalWritesPerHour))
	if !ok {
		return
	}

	head := t.previewPoll.byHead[pull.Head]
	head.failures++
	head.retryAt = s.Clock.Now().Add(min(time.Duration(head.failures*head.failures)*s.Poll, s.Interval))
	defer s.queue.Add(job{t, previewPulls})
	report, sawOutage := s.previewFor(ctx, t, scope, pull)
	// A blip must not leave a status that stays until the next push.
	mayBeBlip := report.Verdict == verify.Unknown && (s.anyIsFailing(scope.targets) || sawOutage && head.failures < httpx.Attempts)
	if ctx.Err() != nil || mayBeBlip {
		return
	}
	posting, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	poster.ReportOnly = report.ReportOnly
	err = poster.PostLinkedPreview(posting, report, reporters.Summarize(report, links, publish.MaxComment), linkOf(pull.Head))
	if err == nil {
		*head = previewedHead{link: linkOf(pull.Head)}
		t.log.Info("previewed", "pullRequest", pull.Number, "commit", pull.Head, "base", scope.base, "verdict", report.Verdict.String())
	} else if ctx.Err() == nil {
		s.noteWrite(t, new(string), err)
	}
}

// queuePreviews queues previewPulls after a pause, if the target has previews.
func (s *Server) queuePreviews(t *target, pause time.Duration) {
	if t.Preview {
		s.queue.AddAfter(job{t, previewPulls}, pause)
	}
}

func hasRoomForPreview(client *github.Client, writesPerHour int) bool {
	return client.HasQuota(previewReserve) && client.HasWrittenLess(previewWritesPerMinute, writesPerHour)
}

func (s *Server) anyIsFailing(targets []*target) bool {
	return slices.ContainsFunc(targets, func(t *target) bool { return s.troubleOf(t).isFailing })
}

// readPreviewedPulls returns the open pull requests that a target may preview. It reads the status of each head that is new to the
// server, and forgets the heads that are gone.
func (s *Server) readPreviewedPulls(ctx context.Context, t *target, poster publish.Poster, branch string) ([]evidence.PullRequest, error) {
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	pulls, err := s.openPulls(ctx, t, branch, *s.lastPollAt.Load())
	if err != nil {
		return nil, err
	}
	pulls = slices.DeleteFunc(slices.Clone(pulls), func(pull evidence.PullRequest) bool { return pull.Fork && !t.PreviewForks })
	byHead := map[string]*previewedHead{}
	var unread []string
	for _, head := range headsOf(pulls) {
		if byHead[head] = t.previewPoll.byHead[head]; byHead[head] == nil {
			unread = append(unread, head)
		}
	}
	statuses, err := poster.PreviewStatuses(ctx, unread)
	if err != nil {
		return nil, err
	}
	for i, status := range statuses {
		byHead[unread[i]] = &previewedHead{link: status.URL}
	}
	t.previewPoll.byHead = byHead
	return pulls, nil
}

// next returns the pull request to preview next. Those whose head has no preview come first. The others are due only with mayRenew.
func (p *previewPoll) next(
	pulls []evidence.PullRequest, now time.Time, linkOf func(head string) string, mayRenew bool,
) (pull evidence.PullRequest, ok bool) {
	for _, each := range pulls {
		switch head := p.byHead[each.Head]; {
		case head.link == linkOf(each.Head) || now.Before(head.retryAt):
		case head.link == "":
			return each, true
		case mayRenew && !ok:
			pull, ok = each, true
		}
	}
	return pull, ok
}

// previewFor previews a pull request for each target of a scope, one after another, and returns the report to post. sawOutage means
// that some server failed in a way that may pass.
func (s *Server) previewFor(
	ctx context.Context, owner *target, scope previewScope, pull evidence.PullRequest,
) (report verify.Report, sawOutage bool) {
	network, outages := s.network(owner), &httpx.Outages{AnyHost: true}
	network.Outages = outages
	// The targets share GitHub's answers about the pull request and the branch.
	answers := forge.NewRecent(s.hub.Client(owner.GitHubRepository, network), s.Clock, time.Minute)
	reports := make([]verify.Report, len(scope.targets))
	for i, t := range scope.targets {
		reports[i] = s.preview(ctx, t, pull, answers, outages)
	}
	report = reports[0]
	if scope.isList {
		report = verify.Combine(reports)
	}
	report.Commit = pull.Head
	_, sawOutage = outages.Take()
	return report, sawOutage
}

func headsOf(pulls []evidence.PullRequest) []string {
	heads := make([]string, len(pulls))
	for i, pull := range pulls {
		heads[i] = pull.Head
	}
	return heads
}
