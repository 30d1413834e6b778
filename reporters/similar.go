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
func mergeSimilar(problems []problem) []problem {
	var merged []problem
	for _, similar := range groupBy(problems, problemKey) {
		similar[0].similar = similar[1:]
		merged = append(merged, similar[0])
	}
	return merged
}

// problemKey returns a key that is the same for problems which can be shown as one.
func problemKey(p problem) string {
	key := fmt.Sprint(len(p.grants), findingKey(p.Finding))
	for _, block := range remedyBlocks(p.Remedy) {
		// The prose of the remedies must match. Their commands may differ, because each problem's commands are shown,
		// under the shared prose.
		key += "\n" + block.language
		if block.language == "" {
			key += withoutNames(p.Finding, block.lines[0])
		}
	}
	for _, consequence := range p.consequences {
		key += "\n" + findingKey(consequence)
	}
	return key
}

// findingKey returns a key that is the same for findings which can be shown as one. It ignores names but keeps values
// exact, so that one diff is true of all the findings with the same key.
func findingKey(f verify.Finding) string {
	kind, _, _ := strings.Cut(f.Object, "/")
	parts := []string{string(f.Check), f.Code, f.Verdict.String(), f.Cluster, kind, fmt.Sprint(f.Table)}
	for _, text := range slices.Concat([]string{f.Summary}, f.Details, f.Notes) {
		parts = append(parts, withoutNames(f, text))
	}
	for _, c := range f.Changes {
		parts = append(parts, withoutNames(f, c.Path), c.Kind, c.Manager, compactJSON(c.Want), compactJSON(c.Got))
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
func similarSentence(shown verify.Finding, others verify.Findings, limit int) string {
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
	sentence := "The same applies to " + prose.ListUpTo(names, limit) + "."
	if shown.Subject == "" {
		return sentence
	}
	return "This example is from " + shown.Subject + ". " + sentence
}

// consequenceGroups returns a problem's consequences, with similar ones in one group unless verbose is set.
func (p problem) consequenceGroups(verbose bool) []verify.Findings {
	if verbose {
		return slices.Collect(slices.Chunk(p.consequences, 1))
	}
	return groupBy(p.consequences, findingKey)
}

// consequenceSummary returns a consequence's summary. It adds the consequence's subject if neither the problem's title
// nor the summary names it.
func (p problem) consequenceSummary(consequence verify.Finding) string {
	if consequence.Subject == p.Subject || consequence.Object != "" || strings.Contains(consequence.Summary, consequence.Subject) {
		return consequence.Summary
	}
	return withLabel(consequence.Subject, consequence.Summary)
}
