package reporters

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// briefChanges is how many changed fields a Brief shows.
const briefChanges = 5

// Brief is one problem of a report in short, for a reader who does not have the report at hand.
type Brief struct {
	verify.Finding
	// Similar holds the same problem in other subjects or objects.
	Similar verify.Findings
	// Diff shows the first changed fields: - is what should be there, and + is what is there.
	Diff []string
	// Fix is the remedy. It covers the similar problems too, if they are few.
	Fix []BriefStep
}

// BriefStep is one part of a remedy: a sentence, or lines to paste.
type BriefStep struct {
	// Language is "sh" or "yaml" for lines to paste, and empty for a sentence.
	Language string `json:"language,omitempty"`
	Text     string `json:"text"`
}

// Briefs returns the problems that give a report its blocking verdict, first broken link first. It leaves out their
// consequences.
func Briefs(report verify.Report) []Brief {
	var briefs []Brief
	for _, p := range mergeSimilar(mergePermissionProblems(decidingProblems(report), report.Grants)) {
		brief := Brief{Finding: p.Finding, Similar: findingsOf(p.similar), Diff: diffOf(p.Finding, briefChanges)}
		hasMany := len(p.similar) > shownCommands
		if hasMany {
			p.similar = nil
		}
		for _, b := range p.remedy() {
			brief.Fix = append(brief.Fix, BriefStep{Language: b.language, Text: strings.Join(slices.Concat(b.lines, b.others), "\n")})
		}
		if hasMany && slices.ContainsFunc(brief.Fix, func(step BriefStep) bool { return step.Language != "" }) {
			brief.Fix = append(brief.Fix, BriefStep{Text: "The report has the commands for the others."})
		}
		briefs = append(briefs, brief)
	}
	return briefs
}

// RootCauses returns the findings that Briefs describes, without merging the similar ones.
func RootCauses(report verify.Report) verify.Findings { return findingsOf(decidingProblems(report)) }

// decidingProblems returns the problems that have the report's verdict, or have a consequence that does. There are none
// if that verdict does not block.
func decidingProblems(report verify.Report) []problem {
	decides := func(f verify.Finding) bool { return f.Verdict == report.Verdict && f.Verdict.Blocks() }
	return slices.DeleteFunc(problemsOf(report.Findings), func(p problem) bool {
		return !decides(p.Finding) && !slices.ContainsFunc(p.consequences, decides)
	})
}
