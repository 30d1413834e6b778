package reporters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/verify"
)

// maxComment is GitHub's limit, less room for the marker.
const maxComment = 65536 - 512

// marker is the hidden first line of our comment. Later releases must keep reading this form.
type marker struct {
	name, commit, verdict string
	// digest changes when the findings do, and not as time passes.
	digest string
	at     int64
}

var markerLine = regexp.MustCompile(`^<!-- rollcall:v1 name=(\S*) commit=(\S*) verdict=(\w+) digest=(\w+) at=(\d+) -->`)

func (m marker) String() string {
	return fmt.Sprintf("<!-- rollcall:v1 name=%s commit=%s verdict=%s digest=%s at=%d -->\n", m.name, m.commit, m.verdict, m.digest, m.at)
}

func readMarker(body string) (marker, bool) {
	match := markerLine.FindStringSubmatch(body)
	if match == nil {
		return marker{}, false
	}
	at, _ := strconv.ParseInt(match[5], 10, 64)
	return marker{name: match[1], commit: match[2], verdict: match[3], digest: match[4], at: at}, true
}

// replaces reports whether a result is newer than a posted one and says something else. The order
// of the commits decides where it is known, and otherwise the time.
func (m marker) replaces(posted marker, lineage evidence.Lineage) bool {
	switch {
	case posted.commit == m.commit:
		return m.at >= posted.at && (posted.verdict != m.verdict || posted.digest != m.digest)
	case slices.Contains(lineage.Later, posted.commit):
		return false
	}
	return m.at >= posted.at || slices.ContainsFunc(lineage.Earlier, func(c evidence.Commit) bool { return c.SHA == posted.commit })
}

func markerOf(report verify.Report) marker {
	digest := crc32.NewIEEE()
	for _, f := range report.Findings.Where(needsAttention) {
		_, _ = fmt.Fprintln(digest, f.Code, f.Subject, f.Object, diffOf(f, 0)) // a hash cannot fail
	}
	return marker{report.Name, report.Commit, report.Verdict.String(), fmt.Sprintf("%08x", digest.Sum32()), report.CheckedAt.UnixMilli()}
}

// Publish posts a verification's status, and its comment on each pull request that it answers.
// looked is when the report's evidence began to be read; a result posted since then is newer.
func (g *GitHub) Publish(ctx context.Context, report verify.Report, lineage evidence.Lineage, looked time.Time) error {
	current, err := g.API.Status(ctx, report.Commit, g.verifyContext())
	if err != nil {
		return err
	}
	ours := g.verifyStatus(report)
	firstResult := current == nil || githubapi.VerdictOf(current) == verify.Pending.String()
	if !firstResult && current.GetCreatedAt().After(looked) && g.differs(current, ours) {
		return nil
	}
	statusErr := g.post(ctx, report.Commit, current, ours)
	number := lineage.PullRequest
	if number == 0 {
		pull, err := g.API.PullRequestOf(ctx, report.Commit, lineage.Branch, firstResult)
		if err != nil {
			return cmp.Or(statusErr, err)
		}
		number = pull.GetNumber()
	}
	if err := cmp.Or(statusErr, g.comment(ctx, number, report, lineage)); err != nil {
		return err
	}
	return g.answerEarlier(ctx, report, lineage, number)
}

// answerEarlier gives the verdict to the merges before this one that are still waiting for theirs.
func (g *GitHub) answerEarlier(ctx context.Context, report verify.Report, lineage evidence.Lineage, answered int) error {
	waiting, err := g.waitingCommits(ctx, report, lineage.Earlier)
	done := []int{answered}
	for _, earlier := range waiting {
		s := g.verifyStatus(report)
		s.description += " (verified with " + evidence.Short(report.Commit) + ")"
		if earlier.status != nil {
			err = errors.Join(err, g.post(ctx, earlier.sha, earlier.status, s))
		}
		pull, findErr := g.API.PullRequestOf(ctx, earlier.sha, lineage.Branch, false)
		if err = errors.Join(err, findErr); pull != nil && pull.MergedAt != nil && !slices.Contains(done, pull.GetNumber()) {
			done = append(done, pull.GetNumber())
			err = errors.Join(err, g.comment(ctx, pull.GetNumber(), report, lineage))
		}
		if err != nil {
			break
		}
	}
	return err
}

type earlierCommit struct {
	sha    string
	status *github.RepoStatus
}

// waitingCommits goes back to the last commit that passed. A failure is an answer, and is
// replaced only by a pass. Before the first verification ever, nobody was waiting.
func (g *GitHub) waitingCommits(ctx context.Context, report verify.Report, history []evidence.Commit) ([]earlierCommit, error) {
	var waiting, unverified []earlierCommit
	for _, commit := range history {
		current, err := g.API.Status(ctx, commit.SHA, g.verifyContext())
		if err != nil {
			return waiting, err
		}
		if current == nil {
			if len(commit.Watched) > 0 {
				unverified = append(unverified, earlierCommit{sha: commit.SHA})
			}
			continue
		}
		waiting, unverified = append(waiting, unverified...), nil
		verdict := githubapi.VerdictOf(current)
		if verdict == verify.Pass.String() || verdict != verify.Pending.String() && report.Verdict.Blocks() {
			break
		}
		waiting = append(waiting, earlierCommit{commit.SHA, current})
	}
	return waiting, nil
}

// comment creates our comment on a pull request, or edits it. Number 0 is no pull request.
func (g *GitHub) comment(ctx context.Context, number int, report verify.Report, lineage evidence.Lineage) error {
	if number == 0 {
		return nil
	}
	api, next := g.API, markerOf(report)
	body := &github.IssueComment{Body: new(next.String() + markdown(report, maxComment))}
	ours, previous, err := g.findComment(ctx, number, report.Commit)
	switch {
	case err != nil:
	case ours == nil:
		_, _, err = api.Issues.CreateComment(ctx, api.Owner, api.Repo, number, body)
	case next.replaces(previous, lineage):
		_, _, err = api.Issues.EditComment(ctx, api.Owner, api.Repo, ours.GetID(), body)
	}
	if err != nil {
		return githubapi.Problem(err, fmt.Sprintf("comment on pull request #%d", number), "pull-requests: write")
	}
	return nil
}

func (g *GitHub) findComment(ctx context.Context, number int, commit string) (*github.IssueComment, marker, error) {
	comments, err := githubapi.All(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return g.API.Issues.ListComments(ctx, g.API.Owner, g.API.Repo, number, &github.IssueListCommentsOptions{ListOptions: page})
	})
	for _, comment := range comments {
		if found, ok := readMarker(comment.GetBody()); ok && strings.EqualFold(found.name, g.Name) && strings.EqualFold(comment.GetUser().GetLogin(), g.login(ctx, commit)) {
			return comment, found, nil
		}
	}
	return nil, marker{}, err
}

// login is who we post as. It matters because anyone can paste our marker.
func (g *GitHub) login(ctx context.Context, commit string) string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.self != "" {
		return g.self
	}
	if user, _, err := g.API.Users.Get(ctx, ""); err == nil && user.GetLogin() != "" {
		g.self = user.GetLogin()
		return g.self
	}
	// Only a person's token may ask who it is. An App shows on the statuses that it has posted.
	g.self = "github-actions[bot]"
	posted, _, _ := g.API.Repositories.ListStatuses(ctx, g.API.Owner, g.API.Repo, commit, &github.ListOptions{PerPage: githubapi.PageSize})
	for _, s := range posted {
		if strings.EqualFold(s.GetContext(), g.verifyContext()) && s.GetCreator().GetType() == "Bot" {
			g.self = s.GetCreator().GetLogin()
			break
		}
	}
	return g.self
}
