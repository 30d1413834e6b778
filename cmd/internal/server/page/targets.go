package page

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// Target is what the service knows of one target. Its verdict and its commit are those of its report.
type Target struct {
	Name    string
	Report  verify.Report
	Summary string
	// Since is when the target got its verdict, and CheckedAt is when it was last verified. Both are nil until the first
	// verification has ended. MayBeOlder means that the service found the verdict at its start, and nothing says when it began.
	Since, CheckedAt *time.Time
	MayBeOlder       bool
	Links            reporters.Links
	// Notes are about the service's work on the target. IsUnposted means that GitHub may not show what the page does.
	Notes      []string
	IsUnposted bool
	// Changes is newest first. Its first entry, if it has any, is for the report's verdict and commit.
	Changes []Change
}

// Change is an entry in a target's history: its verdict or its commit has changed.
type Change struct {
	At      time.Time
	Verdict verify.Verdict
	Summary string
	Commit  Commit
}

// Commit describes a commit, as far as it is known.
type Commit struct {
	SHA, Title, Author string
	PullRequest        int
}

// What the list shows of a target that is expanded. The target's own page has the rest.
const (
	listedProblems = 3
	listedChanges  = 3
)

// targetList is the data for the first page.
type targetList struct {
	// Rows has the worst verdict first. Hidden counts the targets that the filter leaves out.
	Rows   []row
	Hidden int
}

// row is a target, with what the templates need to show it.
type row struct {
	Target
	reporters.Outline
	Root string
	now  time.Time
	// IsInList means that the row is on the first page, where its first line already has the commit.
	IsInList bool
	// IsOpen means that the row is expanded from the start. MoreProblems counts those that it leaves out.
	IsOpen       bool
	MoreProblems int
}

func newRow(t Target, f frame) row {
	return row{Target: t, Outline: reporters.OutlineOf(t.Report), Root: f.Root, now: f.Now}
}

func (s Site) listTargets(f frame) *targetList {
	list := &targetList{}
	for _, t := range s.Targets {
		report := t.Report
		if !f.Filter.matches(t.Name, report.Verdict.String(), t.Summary, report.Commit, report.CommitTitle, report.CommitAuthor) {
			list.Hidden++
			continue
		}
		r := newRow(t, f)
		r.MoreProblems = max(len(r.Problems)-listedProblems, 0)
		r.Problems, r.Changes = r.Problems[:len(r.Problems)-r.MoreProblems], r.Changes[:min(len(r.Changes), listedChanges)]
		// Among several targets, an expanded one would push the others off the screen.
		r.IsInList, r.IsOpen = true, len(s.Targets) == 1
		list.Rows = append(list.Rows, r)
	}
	slices.SortStableFunc(list.Rows, func(a, b row) int { return reporters.CompareVerdicts(a.Report.Verdict, b.Report.Verdict) })
	return list
}

// moment is a time in two forms. A page that keeps itself current shows Age. Any other shows Clock, which stays true.
type moment struct {
	At         time.Time
	Age, Clock string
}

// clock leaves out the date of a time that is from today.
func (r row) clock(at time.Time) string {
	if at = at.UTC(); at.Format(time.DateOnly) == r.now.UTC().Format(time.DateOnly) {
		return at.Format("15:04:05 UTC")
	}
	return at.Format("2006-01-02 15:04 UTC")
}

// Ago returns a moment such as "5m ago".
func (r row) Ago(at time.Time) moment {
	return moment{At: at, Age: prose.Duration(r.now.Sub(at)) + " ago", Clock: r.clock(at)}
}

// Lasting says how long the target has had its verdict. Since must be set.
func (r row) Lasting() moment {
	age, clock := prose.Duration(r.now.Sub(*r.Since)), r.clock(*r.Since)
	if r.MayBeOlder {
		age, clock = "at least "+age, clock+" or earlier"
	}
	return moment{At: *r.Since, Age: "for " + age, Clock: "since " + clock}
}

// link is a text that leads somewhere, unless Address is empty.
type link struct{ Text, Address string }

// linkedCommit is a commit with the addresses of its page and of its pull request's.
type linkedCommit struct {
	Commit
	Address string
	Pull    link
}

// Linked adds the addresses to a commit.
func (r row) Linked(commit Commit) linkedCommit {
	linked := linkedCommit{Commit: commit, Address: r.Links.Commit(commit.SHA)}
	if commit.PullRequest != 0 {
		linked.Pull = link{Text: "#" + strconv.Itoa(commit.PullRequest), Address: r.Links.PullRequest(commit.PullRequest)}
		linked.Title = strings.TrimSuffix(commit.Title, " ("+linked.Pull.Text+")")
	}
	return linked
}

// Commit returns the report's commit.
func (r row) Commit() linkedCommit {
	if len(r.Changes) == 0 {
		return r.Linked(Commit{SHA: r.Report.Commit})
	}
	return r.Linked(r.Changes[0].Commit)
}

// Origin returns the earlier commit that the failure began with. The report must have one.
func (r row) Origin() linkedCommit {
	return r.Linked(Commit{SHA: r.Report.Origin.Commit, PullRequest: r.Report.Origin.PullRequest})
}

// Run leads to where the commit is applied: its Terraform run, the job that recorded its apply, or else the workspace that has
// yet to start a run. It is zero if there is none of those.
func (r row) Run() link {
	if r.Report.RunURL != "" {
		return link{Text: "Terraform run", Address: webAddress(r.Report.RunURL)}
	}
	for _, f := range r.Report.Findings {
		switch {
		case f.Check != verify.CheckRun || f.URL == "":
		case f.Is(verify.CodeRunNotStarted), f.Is(verify.CodeRunNotTriggered):
			return link{Text: "Terraform workspace", Address: webAddress(f.URL)}
		default:
			return link{Text: "Apply job", Address: webAddress(f.URL)}
		}
	}
	return link{}
}

// Where names the branch, the workspace and the clusters that were verified.
func (r row) Where() string {
	var parts []string
	add := func(noun, name string) {
		if name != "" {
			parts = append(parts, noun+" "+name)
		}
	}
	add("branch", r.Report.Branch)
	add("workspace", r.Report.Workspace)
	for _, cluster := range r.Report.Clusters {
		add("cluster", cluster.Name)
	}
	return strings.Join(parts, ", ")
}

// sentencePart is a stretch of a sentence, which is code if it was in backquotes.
type sentencePart struct {
	Text   string
	IsCode bool
}

// splitCode splits a sentence at its backquotes, if they are in pairs.
func splitCode(sentence string) (parts []sentencePart) {
	if strings.Count(sentence, "`")%2 != 0 {
		return []sentencePart{{Text: sentence}}
	}
	for i, text := range strings.Split(sentence, "`") {
		parts = append(parts, sentencePart{Text: text, IsCode: i%2 != 0})
	}
	return parts
}

// webAddress returns an address from a report, or "" if it is not that of a web page.
func webAddress(address string) string {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return ""
	}
	return address
}

// diffClass returns the CSS class of a line of a diff.
func diffClass(line string) string { return map[byte]string{'-': "wanted", '+': "found"}[line[0]] }
