// Package notify posts each change of a target's verdict to a webhook, such as one of Slack's.
//
// Start with Notifier.Tell in notifier.go. It compares an Event with the Receipt of the last message, sends a message if
// the two differ, and then stores a new receipt. A receipt is stored only after the receiver has accepted its message, so
// a crash can repeat a message but cannot hide a verdict.
package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// These limits keep an event small, however much is broken.
const (
	maxProblems   = 10
	maxSimilar    = 20
	maxDetails    = 3
	maxDiffLines  = 12
	maxLineLength = 400
	maxLinkLength = 300
	maxFixBytes   = 8 << 10
)

// Event holds the facts of one message. docs/notifications.md describes its JSON form.
type Event struct {
	SchemaVersion int `json:"schemaVersion"`
	// ID is the same for every attempt to deliver the event.
	ID      string         `json:"id"`
	Target  string         `json:"target"`
	Verdict verify.Verdict `json:"verdict"`
	// Previous is the last message about the target. It is nil if there was none.
	Previous     *Previous `json:"previous,omitempty"`
	Summary      string    `json:"summary"`
	Repository   string    `json:"repository,omitempty"`
	Branch       string    `json:"branch,omitempty"`
	Commit       string    `json:"commit,omitempty"`
	CommitTitle  string    `json:"commitTitle,omitempty"`
	CommitAuthor string    `json:"commitAuthor,omitempty"`
	CheckedAt    time.Time `json:"checkedAt"`
	ReportOnly   bool      `json:"reportOnly,omitempty"`
	// Drift and Origin are those of the report.
	Drift           *verify.Drift  `json:"drift,omitempty"`
	Origin          *verify.Origin `json:"origin,omitempty"`
	Problems        []Problem      `json:"problems,omitempty"`
	OmittedProblems int            `json:"omittedProblems,omitempty"`
	Links           Links          `json:"links"`

	state State
	// isUnread means that the verdict is unknown because something could not be read.
	isUnread bool
	// repositoryLinks makes the addresses of the repository's pages on GitHub.
	repositoryLinks reporters.Links
}

// Previous is the verdict of an earlier message, and the time of its verification.
type Previous struct {
	Verdict   verify.Verdict `json:"verdict"`
	CheckedAt time.Time      `json:"checkedAt"`
}

// Problem is one root cause of a blocking verdict.
type Problem struct {
	Check   verify.Check `json:"check"`
	Code    string       `json:"code"`
	Cluster string       `json:"cluster,omitempty"`
	Subject string       `json:"subject,omitempty"`
	Object  string       `json:"object,omitempty"`
	Summary string       `json:"summary"`
	Details []string     `json:"details,omitempty"`
	// Writers are the field managers that wrote the fields which differ.
	Writers []string `json:"writers,omitempty"`
	Diff    []string `json:"diff,omitempty"`
	// Similar names other objects or subjects that have the same problem. OmittedSimilar counts any more of them.
	Similar        []string              `json:"similar,omitempty"`
	OmittedSimilar int                   `json:"omittedSimilar,omitempty"`
	Fix            []reporters.BriefStep `json:"fix,omitempty"`
}

// Links holds the addresses of the pages that say more. Any of them may be empty.
type Links struct {
	PullRequest string `json:"pullRequest,omitempty"`
	Commit      string `json:"commit,omitempty"`
	// Run is the Terraform run, and Job is the CI run that verified.
	Run string `json:"run,omitempty"`
	Job string `json:"job,omitempty"`
}

// NewEvent describes a report. It takes all its text from the report, which is already redacted. The target's name may be
// empty.
func NewEvent(target string, report verify.Report, links reporters.Links) Event {
	e := Event{
		SchemaVersion: 1, Target: cmp.Or(target, report.Workspace, links.Repository, "the deployment"),
		Verdict: report.Verdict, Summary: prose.Truncate(prose.Capitalize(report.Headline()), maxLineLength),
		Repository: links.Repository, Branch: report.Branch, Commit: report.Commit,
		CommitTitle: report.CommitTitle, CommitAuthor: report.CommitAuthor,
		CheckedAt: report.CheckedAt.UTC().Truncate(time.Millisecond), ReportOnly: report.ReportOnly,
		Drift: report.Drift, Origin: report.Origin,
		Links: Links{Commit: webAddress(links.Commit(report.Commit)), Run: webAddress(report.RunURL), Job: webAddress(links.RunURL)},
		state: StateOf(report), isUnread: report.Verdict == verify.Unknown && len(report.Unread()) > 0, repositoryLinks: links,
	}
	e.ID = shortHash(16, e.Target, e.state.Verdict.String(), e.state.Digest, e.CheckedAt.String())
	if e.Origin != nil {
		e.linkPullRequest(e.Origin.PullRequest)
	}
	briefs := reporters.Briefs(report)
	briefs, e.OmittedProblems = first(briefs, maxProblems)
	for _, brief := range briefs {
		e.Problems = append(e.Problems, newProblem(brief))
	}
	return e
}

// linkPullRequest sets the link to a pull request, unless its number is 0.
func (e *Event) linkPullRequest(number int) {
	if number != 0 {
		e.Links.PullRequest = webAddress(e.repositoryLinks.PullRequest(number))
	}
}

func newProblem(brief reporters.Brief) Problem {
	p := Problem{
		Check: brief.Check, Code: brief.Code, Cluster: brief.Cluster, Subject: brief.Subject, Object: brief.Object,
		Summary: prose.Truncate(brief.Summary, maxLineLength), Fix: brief.Fix,
		Details: shortLines(brief.Details, maxDetails), Diff: shortLines(brief.Diff, maxDiffLines),
	}
	size := 0
	for _, step := range p.Fix {
		size += len(step.Text)
	}
	if size > maxFixBytes {
		p.Fix = []reporters.BriefStep{{Text: "The fix is too long for this message. The report has it."}}
	}
	for _, change := range brief.Changes {
		if change.Manager != "" && !slices.Contains(p.Writers, change.Manager) {
			p.Writers = append(p.Writers, change.Manager)
		}
	}
	for _, other := range brief.Similar {
		p.Similar = append(p.Similar, cmp.Or(other.Object, other.Subject))
	}
	p.Similar, p.OmittedSimilar = first(p.Similar, maxSimilar)
	return p
}

// first returns up to limit items, and counts the rest.
func first[T any](items []T, limit int) (kept []T, omitted int) {
	return items[:min(len(items), limit)], max(len(items)-limit, 0)
}

// shortLines shortens each of the first lines, and ends with "…" if there are more.
func shortLines(lines []string, limit int) (short []string) {
	kept, omitted := first(lines, limit)
	for _, line := range kept {
		short = append(short, prose.Truncate(line, maxLineLength))
	}
	if omitted > 0 {
		short = append(short, "…")
	}
	return short
}

// plainAddress matches an http or https address with no user name, made only of the characters that a URL may have.
var plainAddress = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w./~%?#&=+:@,;-]*)?$`)

// webAddress returns a link if it is a plain address of reasonable length, and "" otherwise.
func webAddress(link string) string {
	if !plainAddress.MatchString(link) || len(escape(link)) > maxLinkLength {
		return ""
	}
	return link
}

// State is the part of a report whose change is worth a message. It is comparable.
type State struct {
	// Verdict is Pass for every verdict that does not block.
	Verdict verify.Verdict
	// Digest identifies what has failed, so that one failure does not hide the next. It is the same for all other
	// verdicts.
	Digest string
}

// StateOf returns the state of a report. The digest leaves out codes and values, because those keep changing while one
// fault lasts, as when a pod is by turns crashing and not ready.
func StateOf(report verify.Report) State {
	var failures []verify.Finding
	if report.Verdict == verify.Fail {
		failures = reporters.RootCauses(report)
	}
	var failed []string
	for _, f := range failures {
		place := fmt.Sprint(f.Check, " ", f.Cluster, " ", LastingSubject(f))
		if f.Check == verify.CheckLive {
			place += " " + f.Object
		}
		failed = append(failed, place)
	}
	slices.Sort(failed)
	state := State{Verdict: report.Verdict, Digest: shortHash(8, slices.Compact(failed)...)}
	if !state.Verdict.Blocks() {
		state.Verdict = verify.Pass
	}
	return state
}

// LastingSubject returns a finding's subject, or "" if that is the commit or its run, which each merge replaces.
func LastingSubject(f verify.Finding) string {
	if f.SubjectKind == "" && (f.Check == verify.CheckBranch || f.Check == verify.CheckRun) {
		return ""
	}
	return f.Subject
}

// shortHash returns the first hexadecimal digits of a hash of some texts.
func shortHash(digits int, parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))[:digits]
}
