package publish

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/url"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// Statuses are built and parsed only here and in failure.go. Their format is a contract between releases: every
// version reads what earlier versions posted. A description has the form
//
//	[Report only (VERDICT): ]HEADLINE[: TEXT][ · CHANGE][ [with EVIDENCE...]]
//
// The headline comes from a verdict, a finding's code or an apply's result. The text is for people, and may change
// freely, except that the text of a pass begins with words that say whether the pass is a proof. The description of a
// failure ends with the optional evidence that the failure was found with.

const (
	verifyContext = "rollcall/verify"
	gateContext   = "rollcall/gate"
	applyContext  = "rollcall/apply"

	maxDescription = 140
	maxURL         = 1000

	notAffectedHeadline = "Not affected"
	driftHeadline       = "Drift"
)

// gateHeadlines maps the gate's codes to headlines. A gate whose evidence could not be read has no fixed headline. Its
// summary is used instead, so that a different problem causes a new status to be posted.
var gateHeadlines = map[verify.Code]string{
	verify.CodeGateOpen:      "Open",
	verify.CodeNotAffected:   notAffectedHeadline,
	verify.CodeOverridden:    "Overridden",
	verify.CodeWithinGrace:   "Within grace",
	verify.CodeDeployPending: "Deploying",
	verify.CodeQueuedBehind:  "Queued",
	verify.CodeDeployStale:   "Stale deploy",
	verify.CodeDeployFailed:  "Deploy failed",
	verify.CodeDrifted:       driftHeadline,
	verify.CodeDeployUnknown: "Deploy unknown",
	verify.CodeNeverVerified: "Never verified",
}

// blockedHeadlines are followed by the name of a check.
var blockedHeadlines = map[verify.Verdict]string{
	verify.Fail:    "Failed at",
	verify.Unknown: "Unknown at",
	verify.Pending: "Timed out waiting for",
}

const (
	verifiedHeadline     = "Verified"
	verifyingHeadline    = "Verifying"
	verifyingDescription = verifyingHeadline + ": following the change to the pods"
)

// gistSeparator comes before the part of a description that tells of the commit's change.
const gistSeparator = " · "

// withGist adds the parts that are not empty to a description.
func withGist(description string, parts ...string) string {
	for _, part := range parts {
		if part != "" {
			description += gistSeparator + part
		}
	}
	return description
}

func describeVerification(report verify.Report, summary reporters.Summary) string {
	verdict, cause := report.Verdict, summary.Cause
	if !verdict.Blocks() || cause == nil {
		since := ""
		if report.Change != nil && !report.Change.LiveSince.IsZero() {
			since = "live since " + report.Change.LiveSince.UTC().Format("2006-01-02 15:04 UTC")
		}
		return withGist(verifiedHeadline+": "+report.Headline(), since, summary.Gist)
	}
	return fmt.Sprintf("%s %s: %s", blockedHeadlines[verdict], cause.Check, describeCause(report, cause))
}

// maxEvidence limits the "[with ...]" ending, so that most of a description is left for the finding.
const maxEvidence = 60

// foundWith returns the "[with ...]" ending of a failure's description. It names the optional evidence that the run
// had, since a run without that evidence might not see the failure. Names that do not fit are left out.
func foundWith(report verify.Report) string {
	text := ""
	for _, name := range report.FoundWith() {
		if len(text)+len(name) < maxEvidence {
			text += " " + name
		}
	}
	if text == "" || report.Verdict != verify.Fail {
		return ""
	}
	return " [with" + text + "]"
}

var evidenceSuffix = regexp.MustCompile(` \[with((?: [^ \]]+)+)\]$`)

// foundWith returns the names in the "[with ...]" ending of the status's description.
func (s Status) foundWith() []string {
	match := evidenceSuffix.FindStringSubmatch(s.Description)
	if match != nil {
		return strings.Fields(match[1])
	}
	return nil
}

// failedCheck returns the check that a failure's headline names, such as "live" in "Failed at live".
func (s Status) failedCheck() string {
	return strings.TrimSpace(strings.TrimPrefix(s.headline, blockedHeadlines[verify.Fail]))
}

// Proves reports whether the status is a pass that proved its commit to be live in the cluster. Not every pass is a
// proof.
func (s Status) Proves() bool {
	return s.Verdict == verify.Pass && s.headline == verifiedHeadline && verify.ClaimsProof(s.text)
}

// applyStatuses says how each result of an apply is posted.
var applyStatuses = map[evidence.ApplyResult]struct {
	verdict        verify.Verdict
	headline, text string
}{
	evidence.ApplyStarted:   {verify.Pending, "Applying", "the pipeline has started to apply %s"},
	evidence.ApplySucceeded: {verify.Pass, "Applied", "the pipeline has applied %s"},
	evidence.ApplyFailed:    {verify.Fail, "Apply failed", "the pipeline may have made only some of the changes of %s"},
	evidence.ApplyCancelled: {verify.Fail, "Apply cancelled", "the pipeline may have made only some of the changes of %s"},
	evidence.ApplySkipped:   {verify.Pass, "Apply skipped", "the pipeline did not apply %s"},
	evidence.ApplyUndone:    {verify.Fail, "Apply undone", "the pipeline has since applied %s"},
}

func (p Poster) newRecordStatus(record evidence.Record) forge.Status {
	words, applied := applyStatuses[record.Result], "this commit"
	if record.Earlier != "" {
		applied = "the earlier commit " + evidence.Short(record.Earlier)
	}
	description := words.headline + ": " + fmt.Sprintf(words.text, applied)
	return p.newStatus(applyContext, words.verdict, description, "", cmp.Or(record.URL, p.RunURL))
}

var earlierCommit = regexp.MustCompile(`the earlier commit ([0-9a-f]+)$`)

// record parses a commit's rollcall/apply status as the record of an apply.
func (s Status) record(commit string) evidence.Record {
	if !s.Posted {
		return evidence.Record{}
	}
	record := evidence.Record{Commit: commit, Result: s.applyResult(), URL: s.URL}
	match := earlierCommit.FindStringSubmatch(s.text)
	if match != nil {
		record.Earlier = match[1]
	}
	return record
}

// applyResult returns the result of the apply that the status records. If the headline is not one that this version
// knows, the result is derived from the verdict, and is never a success.
func (s Status) applyResult() evidence.ApplyResult {
	for result, words := range applyStatuses {
		if s.headline == words.headline && s.Verdict == words.verdict {
			return result
		}
	}
	switch {
	case !s.Verdict.Blocks():
		return evidence.ApplySkipped
	case s.Verdict == verify.Pending:
		return evidence.ApplyStarted
	}
	return evidence.ApplyFailed
}

// verifiedWith returns the ending of the description on an earlier commit that shares the given later commit's verdict.
func verifiedWith(commit string) string { return " (verified with " + evidence.Short(commit) + ")" }

func describeGate(decision verify.GateDecision, watched evidence.Paths) string {
	headline, ok := gateHeadlines[decision.Reason]
	if !ok {
		return decision.Summary
	}
	text := strings.TrimPrefix(decision.Summary, headline+": ")
	if decision.Reason == verify.CodeNotAffected {
		headline = notAffectedBy(watched)
	}
	return headline + ": " + text
}

// notAffectedBy returns the "Not affected" headline with a checksum of the watched files. A later run reuses the answer
// only while the watched files are the same.
func notAffectedBy(watched evidence.Paths) string {
	return fmt.Sprintf("%s (%08x)", notAffectedHeadline, crc32.ChecksumIEEE([]byte(strings.Join(watched, "\n"))))
}

// contextFor adds an environment's name, if it has one, to a context.
func contextFor(base, name string) string { return strings.TrimSuffix(base+"/"+name, "/") }

// Status is a status that rollcall posted, parsed. The zero Status stands for none.
type Status struct {
	// Posted is false when the commit has no such status.
	Posted bool
	forge.Status
	// Verdict is what the status stands for, even where report-only mode posted it as a success.
	Verdict verify.Verdict

	headline, text string
}

var (
	statesByVerdict = map[verify.Verdict]forge.State{
		verify.Fail:    forge.StateFailure,
		verify.Unknown: forge.StateError,
		verify.Pending: forge.StatePending,
	}
	verdictsByState = map[forge.State]verify.Verdict{
		forge.StateSuccess: verify.Pass,
		forge.StateFailure: verify.Fail,
		forge.StatePending: verify.Pending,
		forge.StateError:   verify.Unknown,
	}
	reportOnlyPrefix = regexp.MustCompile(`^Report only \((\w+)\): `)
)

// parseStatus parses a status, which may be nil. A state or a verdict that it does not know becomes Unknown, which
// closes the gate.
func parseStatus(posted *forge.Status) Status {
	if posted == nil {
		return Status{}
	}
	status := Status{Posted: true, Status: *posted, Verdict: verdictsByState[posted.State]}
	description := posted.Description
	match := reportOnlyPrefix.FindStringSubmatch(description)
	if match != nil {
		description = description[len(match[0]):]
		if status.Verdict.UnmarshalText([]byte(match[1])) != nil {
			status.Verdict = verify.Unknown
		}
	}
	status.headline, status.text, _ = strings.Cut(description, ":")
	status.text = strings.TrimSpace(status.text)
	return status
}

// newStatus builds a status within the forge's limits. A description that is too long is truncated, but the ending is
// always kept whole.
//
// In report-only mode a blocking verdict is posted as a success whose description names the real verdict. rollcall
// reads that verdict back, so a report-only run cannot cause an enforced gate to open.
func (p Poster) newStatus(baseContext string, verdict verify.Verdict, description, ending, link string) forge.Status {
	status := forge.Status{
		Context: contextFor(baseContext, p.Name),
		State:   cmp.Or(statesByVerdict[verdict], forge.StateSuccess),
	}
	if p.ReportOnly && verdict.Blocks() {
		status.State = forge.StateSuccess
		description = fmt.Sprintf("Report only (%s): %s", verdict, description)
	}
	// GitHub refuses characters outside the Basic Multilingual Plane.
	runes := []rune(strings.Map(func(r rune) rune { return min(r, '\uFFFD') }, description))
	room := maxDescription - len(ending)
	if len(runes) > room {
		runes = append(runes[:room-1], '…')
	}
	status.Description = string(runes) + ending
	if isWebAddress(link) {
		status.URL = link
	}
	return status
}

func isWebAddress(link string) bool {
	parsed, err := url.Parse(link)
	return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && len(link) <= maxURL
}

// matches reports whether posting next would say nothing new.
func (s Status) matches(next forge.Status) bool {
	other := parseStatus(&next)
	sameVerdict := s.State == other.State && s.Verdict == other.Verdict
	sameWords := s.headline == other.headline && s.comparableText() == other.comparableText()
	return s.Posted && sameVerdict && sameWords
}

// volatileText matches what may differ between two descriptions of the same result: counts, ages, the later commit
// that the result was verified with, and the account of the change, which depends on the baseline.
var volatileText = regexp.MustCompile(gistSeparator + `.*| \(verified with \w+\)|\b\d+[smhd]?(?:\d+[smh])*\b`)

// comparableText returns the text after a verification's headline, or after a gate's headline for drift, without the parts
// that change over time. It returns "" for any other status, for which comparing the headline is enough.
func (s Status) comparableText() string {
	if !strings.HasPrefix(strings.ToLower(s.Context), verifyContext) && s.headline != driftHeadline {
		return ""
	}
	return volatileText.ReplaceAllString(s.text, "")
}

// IsResult reports whether a verification's status is final.
func (s Status) IsResult() bool { return s.Posted && s.Verdict != verify.Pending }

// hasVerdict reports whether a verification has ended. Unlike IsResult, it is also true of one that timed out while
// pending.
func (s Status) hasVerdict() bool { return s.Posted && s.headline != verifyingHeadline }

// Open reports whether the status lets a pull request merge.
func (s Status) Open() bool { return s.State == forge.StateSuccess }

// Closed reports whether the status blocks a merge.
func (s Status) Closed() bool { return s.Posted && s.State != forge.StateSuccess }

// Affected reports whether a gate's status shows that its pull request touches a watched file. known is false if the
// status does not tell. Using the status saves listing the pull request's files again.
func (s Status) Affected(watched evidence.Paths) (affected, known bool) {
	if strings.HasPrefix(s.headline, notAffectedHeadline) {
		return false, s.headline == notAffectedBy(watched)
	}
	return true, s.Posted && s.Verdict != verify.Unknown
}
