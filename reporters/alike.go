package reporters

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// mergeSimilar merges problems that differ only in names, revisions and ages, so that each kind is shown once. The
// first problem of each kind holds the others in its field similar.
func foldAlike(problems []problem) []problem {
	var folded []problem
	for _, alike := range groupBy(problems, shapeOf) {
		alike[0].alike = alike[1:]
		folded = append(folded, alike[0])
	}
	return folded
}

func shapeOf(p problem) string {
	shape := fmt.Sprint(len(p.grants), shapeOfFinding(p.Finding))
	for _, block := range remedyBlocks(p.Remedy) {
		// The prose of the remedies must match. Their commands may differ, because each problem's commands are shown,
		// under the shared prose.
		if shape += "\n" + block.language; block.language == "" {
			shape += withoutNames(p.Finding, block.lines[0])
		}
	}
	for _, effect := range p.effects {
		shape += "\n" + shapeOfFinding(effect)
	}
	return shape
}

// findingKey returns a key that is the same for findings which can be shown as one. It ignores names but keeps values
// exact, so that one diff is true of all the findings with the same key.
func shapeOfFinding(f verify.Finding) string {
	kind, _, _ := strings.Cut(f.Object, "/")
	parts := []string{string(f.Check), f.Code, f.Verdict.String(), f.Cluster, kind, fmt.Sprint(f.Table)}
	for _, text := range slices.Concat([]string{f.Summary}, f.Details, f.Notes) {
		parts = append(parts, withoutNames(f, text))
	}
	for _, c := range f.Changes {
		parts = append(parts, withoutNames(f, c.Path), c.Kind, c.Manager, compact(c.Want), compact(c.Got))
	}
	return strings.Join(parts, "\x00")
}

var (
	versionOrAge = regexp.MustCompile(`\b(?:[Rr]evision|[Ss]erial) \d+|\b\d+[smhd]\b`)
	kubeName     = regexp.MustCompile(`[a-z0-9]+(?:-[a-z0-9]+)*`)
)

// withoutNames blanks out the parts of a text that differ between similar findings: revisions, ages, the names of the
// finding's subject and object, and the names of pods that start with the object's name.
func withoutNames(f verify.Finding, text string) string {
	const blank = "\x01"
	for _, whole := range []string{f.Object, f.Address, f.Subject} {
		if whole != "" {
			text = strings.ReplaceAll(text, whole, blank)
		}
	}
	names := slices.Concat(strings.Split(f.Subject, "/"), strings.Split(f.Object, "/"))
	objectName := names[len(names)-1]
	return kubeName.ReplaceAllStringFunc(versionOrAge.ReplaceAllString(text, blank), func(word string) string {
		if slices.Contains(names, word) || strings.HasPrefix(word, objectName+"-") {
			return blank
		}
		return word
	})
}

// similarSentence says which subject a finding is about, and names up to limit others that have the same finding. It
// returns "" if there are no others.
func alsoIn(shown verify.Finding, others verify.Findings, limit int) string {
	if len(others) == 0 {
		return ""
	}
	oneEach := len(bySubject(append(verify.Findings{shown}, others...))) > len(others)
	var names []string
	for _, f := range others {
		if oneEach || f.Object == "" {
			names = append(names, f.Subject)
		} else {
			names = append(names, f.Object)
		}
	}
	likewise := "Likewise: " + prose.ListUpTo(names, limit) + "."
	if shown.Subject == "" {
		return likewise
	}
	return "That is in " + shown.Subject + ". " + likewise
}

// consequenceGroups returns a problem's consequences, with similar ones in one group unless verbose is set.
func (p problem) effectGroups(verbose bool) []verify.Findings {
	if verbose {
		return slices.Collect(slices.Chunk(p.effects, 1))
	}
	return groupBy(p.effects, shapeOfFinding)
}

// consequenceSummary returns a consequence's summary. It adds the consequence's subject if neither the problem's title
// nor the summary names it.
func (p problem) effectSummary(effect verify.Finding) string {
	if effect.Subject == p.Subject || effect.Object != "" || strings.Contains(effect.Summary, effect.Subject) {
		return effect.Summary
	}
	return prefix(effect.Subject, effect.Summary)
}
