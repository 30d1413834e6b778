package reporters

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/verify"
)

const maxDescription = 140

// GitHub posts one environment's results. Each method reads before it writes, so it is safe to repeat.
type GitHub struct {
	API        *githubapi.Client
	Name       string
	ReportOnly bool

	mutex sync.Mutex
	// self is the login that our token posts as, once a reply has shown it.
	self string
}

// status is a commit status to post.
type status struct {
	context string
	verdict verify.Verdict
	// description starts with a headline and a colon. What follows may change without a new status.
	description, link string
}

var states = map[verify.Verdict]string{verify.Fail: "failure", verify.Unknown: "error", verify.Pending: "pending"}

func (g *GitHub) render(s status) *github.RepoStatus {
	state, description := cmp.Or(states[s.verdict], "success"), s.description
	if g.ReportOnly && s.verdict.Blocks() {
		state, description = "success", githubapi.ReportOnlyPrefix(s.verdict.String())+description
	}
	// GitHub refuses characters outside the Basic Multilingual Plane.
	description = strings.Map(func(r rune) rune { return min(r, '\uFFFD') }, description)
	rendered := &github.RepoStatus{Context: &s.context, State: &state, Description: new(cut(description, maxDescription))}
	if hyperlink("", s.link) != "" {
		rendered.TargetURL = &s.link
	}
	return rendered
}

func headline(s *github.RepoStatus) string {
	verdict := githubapi.VerdictOf(s)
	text, _, _ := strings.Cut(strings.TrimPrefix(s.GetDescription(), githubapi.ReportOnlyPrefix(verdict)), ":")
	return s.GetState() + " " + verdict + " " + text
}

func (g *GitHub) differs(current *github.RepoStatus, s status) bool {
	return current == nil || headline(current) != headline(g.render(s))
}

// post writes a status unless the current one says the same. GitHub keeps at most 1,000 for a
// commit and context, and a schedule would use them up.
func (g *GitHub) post(ctx context.Context, commit string, current *github.RepoStatus, s status) error {
	if !g.differs(current, s) {
		return nil
	}
	created, _, err := g.API.Repositories.CreateStatus(ctx, g.API.Owner, g.API.Repo, commit, g.render(s))
	if err != nil {
		return githubapi.Problem(err, "post a commit status", "statuses: write")
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.self = cmp.Or(created.GetCreator().GetLogin(), g.self)
	return nil
}

func (g *GitHub) verifyContext() string { return githubapi.Context(githubapi.VerifyContext, g.Name) }

// Begin marks a commit as being verified, and reports whether this is the first time.
func (g *GitHub) Begin(ctx context.Context, commit string) (first bool, err error) {
	current, err := g.API.Status(ctx, commit, g.verifyContext())
	if err != nil || current != nil {
		return false, err
	}
	return true, g.post(ctx, commit, nil, status{g.verifyContext(), verify.Pending, "Verifying: following the change to the pods", workflowURL()})
}

func (g *GitHub) verifyStatus(report verify.Report) status {
	l := arrange(report)
	s := status{context: g.verifyContext(), verdict: report.Verdict, link: cmp.Or(workflowURL(), report.RunURL)}
	deciding := slices.IndexFunc(l.problems, func(p problem) bool { return p.Verdict == report.Verdict })
	if !report.Verdict.Blocks() || deciding < 0 && len(l.problems) == 0 {
		s.description = "Verified: " + headlines[report.Verdict]
		return s
	}
	p := l.problems[max(deciding, 0)]
	lead := map[verify.Verdict]string{verify.Fail: "Failed at", verify.Unknown: "Unknown at", verify.Pending: "Timed out waiting for"}[report.Verdict]
	s.description = fmt.Sprintf("%s %s: %s", lead, p.Check, p.Summary)
	return s
}

// GateStatus is a pull request's current gate.
type GateStatus struct{ current *github.RepoStatus }

// ReadGate reads the gate on a pull request's head.
func (g *GitHub) ReadGate(ctx context.Context, head string) (GateStatus, error) {
	current, err := g.API.Status(ctx, head, githubapi.Context(githubapi.GateContext, g.Name))
	return GateStatus{current}, err
}

// Posted reports whether there is a status at all.
func (s GateStatus) Posted() bool { return s.current != nil }

// Closed reports whether the status blocks a merge.
func (s GateStatus) Closed() bool { return s.Posted() && s.current.GetState() != "success" }

// notAffected names the watched set, so that the answer is reused only while that stays the same.
func notAffected(watched evidence.Paths) string {
	return fmt.Sprintf("Not affected (%08x)", crc32.ChecksumIEEE([]byte(strings.Join(watched, "\n"))))
}

// Affected says what the status already shows of whether its head touches the watched files,
// which saves asking for them again.
func (s GateStatus) Affected(watched evidence.Paths) (affected, known bool) {
	description := s.current.GetDescription()
	if strings.HasPrefix(description, "Not affected") {
		return false, strings.HasPrefix(description, notAffected(watched))
	}
	return true, s.Posted() && githubapi.VerdictOf(s.current) != verify.Unknown.String()
}

func (g *GitHub) gateStatus(report verify.Report, watched evidence.Paths) status {
	decision := report.Findings[0]
	return status{
		context: githubapi.Context(githubapi.GateContext, g.Name), verdict: report.Verdict, link: cmp.Or(decision.URL, workflowURL()),
		description: strings.Replace(decision.Summary, "Not affected", notAffected(watched), 1),
	}
}

// Changes reports whether PostGate would write anything.
func (g *GitHub) Changes(current GateStatus, report verify.Report, watched evidence.Paths) bool {
	return g.differs(current.current, g.gateStatus(report, watched))
}

// PostGate puts the gate's decision on a pull request's head, if that changes anything.
func (g *GitHub) PostGate(ctx context.Context, current GateStatus, report verify.Report, watched evidence.Paths) error {
	return g.post(ctx, report.Commit, current.current, g.gateStatus(report, watched))
}
