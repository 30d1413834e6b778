package reporters

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"

	"github.com/rollcall/rollcall/verify"
)

// foldAlike shows once the problems that are the same but for their own names, revisions and ages.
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
		// Each keeps its own commands, which take their meaning from the prose before them.
		if shape += "\n" + block.language; block.language == "" {
			shape += withoutNames(p.Finding, block.lines[0])
		}
	}
	for _, effect := range p.effects {
		shape += "\n" + shapeOfFinding(effect)
	}
	return shape
}

// shapeOfFinding keeps values exact, so that one diff is true of all the findings that share a shape.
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

// withoutNames blanks the names of a finding's subject and object, and of the pods that are named after that.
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

// alsoIn names the others that a finding is shown for, up to limit of them. It is empty if there are none.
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

// effectGroups returns a problem's effects, with those that are alike together.
func (p problem) effectGroups(verbose bool) []verify.Findings {
	if verbose {
		return slices.Collect(slices.Chunk(p.effects, 1))
	}
	return groupBy(p.effects, shapeOfFinding)
}

// effectSummary names the effect's subject where neither the problem's title nor the summary does.
func (p problem) effectSummary(effect verify.Finding) string {
	if effect.Subject == p.Subject || effect.Object != "" || strings.Contains(effect.Summary, effect.Subject) {
		return effect.Summary
	}
	return prefix(effect.Subject, effect.Summary)
}
