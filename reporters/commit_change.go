package reporters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// shownReleases is how many releases are shown even if they have no major change.
const shownReleases = 5

// statusMarks says which verdict's sign is shown for each status of a change.
var statusMarks = map[string]verify.Verdict{
	"live": verify.Pass, "applied": verify.Pass, "not-live": verify.Fail,
	"superseded": verify.Skipped, "no-effect": verify.Skipped,
}

func verdictOfStatus(status string) verify.Verdict {
	return cmp.Or(statusMarks[status], verify.Unknown)
}

func statusWords(status string) string {
	if status == "no-effect" {
		return "no object changes"
	}
	return strings.ReplaceAll(status, "-", " ")
}

// subjectIn names a resource, with its cluster if the report has several.
func subjectIn(report verify.Report, subject, cluster string) string {
	if len(report.Clusters) > 1 && cluster != "" {
		return subject + " in " + cluster
	}
	return subject
}

// changeAccounts returns an account of each release or other resource that the commit changed.
func changeAccounts(report verify.Report, verbose bool) []account {
	if report.Change == nil {
		return nil
	}
	var accounts []account
	for _, release := range report.Change.Releases {
		a := account{
			subject: subjectIn(report, release.Subject, release.Cluster), status: release.Status, chart: release.Chart,
			omitted: release.Omitted, notes: release.Notes, kind: release.Kind, workloads: workloadsOf(release.Parts),
		}
		for _, p := range release.Parts {
			a.parts = append(a.parts, part{ChangedPart: p})
		}
		a.title = a.subject
		if release.Kind != "changed" {
			a.title += " " + release.Kind
			if total := len(release.Parts) + release.Omitted; total > 0 {
				a.title += fmt.Sprintf(" (objects: %d)", total)
			}
		}
		a.title += ": " + statusWords(release.Status) + datesOf(release)
		a.details = func(minorFields int) (string, []string) { return "text", a.listing(minorFields, verbose) }
		accounts = append(accounts, a)
	}
	return accounts
}

// workloadsOf returns the workloads whose pods some parts replace. Each has the status of its first such part, which is the
// worst.
func workloadsOf(parts []verify.ChangedPart) []workload {
	var workloads []workload
	inTemplates := slices.DeleteFunc(slices.Clone(parts), func(p verify.ChangedPart) bool { return p.Pods == "" })
	for _, same := range groupBy(inTemplates, func(p verify.ChangedPart) string { return p.Object }) {
		hasOtherCause := slices.ContainsFunc(same, func(p verify.ChangedPart) bool { return p.Impact != verify.ImpactVersionLabel })
		workloads = append(workloads, workload{
			object: same[0].Object, status: same[0].Status, fate: same[0].Pods, forVersionLabels: !hasOtherCause,
		})
	}
	return workloads
}

// datesOf returns the words that follow a release's status and say when its change was in the cluster, or "".
func datesOf(release verify.ChangedRelease) string {
	when := func(m *verify.Moment) string {
		if m.Revision == 0 {
			return prose.Timestamp(m.Time)
		}
		return fmt.Sprintf("%s (revision %d)", prose.Timestamp(m.Time), m.Revision)
	}
	switch {
	case release.Since == nil:
		return ""
	case release.Status == "live":
		return " since " + when(release.Since)
	case release.Until != nil:
		return "; it was live from " + when(release.Since) + " until " + when(release.Until)
	}
	return "; it was applied at " + when(release.Since)
}

// liveSinceSentence says since when the whole change has been live. It is empty if that is not known, or if the title of
// the only release says as much and the verdict agrees.
func liveSinceSentence(report verify.Report) string {
	since := report.Change.LiveSince
	sentence := "That change has been live since " + prose.Timestamp(since) + "."
	switch {
	case since.IsZero():
		return ""
	case report.Verdict.Blocks():
		return sentence + " The verdict is about the cluster as it is now."
	case len(report.Change.Releases) > 1:
		return sentence
	}
	return ""
}

// listing returns a line for each change, as plain text. It is empty if a comment's rows already have a line for each.
func (a account) listing(minorFields int, versionLabels bool) []string {
	b := inFull
	b.minorFields, b.versionLabels = minorFields, versionLabels
	a.chart, a.notes = nil, nil
	rows := a.rows(b)
	// The rows of a comment word an image more briefly, which is no reason for a listing.
	sameCount := func(x, y changeRow) bool {
		return x.changes == y.changes && x.impact == y.impact && x.status == y.status
	}
	if slices.EqualFunc(rows, a.rows(forComment), sameCount) {
		return nil
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, row.plain())
	}
	return lines
}

// plain returns a row as text, without its sign.
func (r changeRow) plain() string {
	text := r.text
	if r.edit != "" {
		text += "  " + r.edit
	}
	if r.names != "" {
		text += " (" + r.names + ")"
	}
	return text
}

func (t *textWriter) commitChange(report verify.Report) {
	if report.Change == nil {
		return
	}
	all := changeAccounts(report, t.Verbose)
	limit, b := shownReleases, forTerminal
	if t.Verbose {
		limit, b = len(all), inFull
		b.versionLabels = true
	}
	t.prose("  ", report.Change.Summary+".")
	if sentence := liveSinceSentence(report); sentence != "" {
		t.prose("  ", sentence)
	}
	left := 0
	for i, a := range all {
		if i >= limit && !a.isMajor() {
			left++
			continue
		}
		t.line("    %s %s", t.mark(verdictOfStatus(a.status)), a.title)
		for _, row := range a.rows(b) {
			switch {
			case row.status != "":
				t.line("      %s %s", t.mark(verdictOfStatus(row.status)), row.plain())
			case row.impact.Major():
				t.line("      %s", row.text)
			default:
				t.line("      %s", t.paint(row.text, color.Faint))
			}
		}
	}
	if left > 0 {
		t.line("    %s", t.paint(fmt.Sprintf("… and %d more; --verbose lists them", left), color.Faint))
	}
	t.line("")
}

func (m *markdownWriter) commitChange(report verify.Report, level accountLevel) {
	if report.Change == nil {
		return
	}
	summary := "**" + escapeMarkdown(prose.Truncate(report.Change.Summary, maxScope)) + ".** " + liveSinceSentence(report)
	m.printf("%s\n", strings.TrimSpace(summary))
	m.accounts(changeAccounts(report, m.verbose), level)
}
