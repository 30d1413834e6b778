package render

import (
	"slices"
	"strings"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// chanceFunctions are the template functions whose result is random, and yet may be the same many times in a row: a small
// number, or the order of a few items. Two equal renders do not show that a chart which calls one of them has no random field.
var chanceFunctions = []string{"randInt", "randNumeric", "shuffle", "keys", "values"}

// Helm 3 has no way to watch a template function, but it passes each call of lookup on to us. So the result of a chance
// function is piped through reportChance. Its lookup finds nothing, and `or` then returns the piped value unchanged.
const (
	chanceVersion = "rollcall/chance"
	reportChance  = ` | or (lookup "` + chanceVersion + `" "" "" "any")`
)

// NoticingChance returns a request that renders the same text, and calls notice whenever the render calls one of the
// chanceFunctions. Many charts mention those, for example in Bitnami's common library, but few renders reach them.
//
// A value or a file may be a template for tpl. It cannot be rewritten, because the chart may also print it unchanged, so a call
// in one is noticed whether or not the render reaches it.
func (r Request) NoticingChance(notice func()) Request {
	load, lookup := r.Chart, r.Lookup
	r.Chart = func() (*chart.Chart, error) {
		loaded, err := load()
		if helmchart.AnyData(loaded, r.Values, callsChance) {
			notice()
		}
		helmchart.Each(loaded, func(c *chart.Chart) {
			for _, template := range c.Templates {
				template.Data = []byte(withChanceReported(string(template.Data)))
			}
		})
		return loaded, err
	}
	r.Lookup = func(query Query) (map[string]any, error) {
		if query.APIVersion == chanceVersion {
			notice()
			return nil, nil //nolint:nilnil // a Lookup returns nil for what does not exist
		}
		return lookup.find(query)
	}
	return r
}

// callsChance reports whether a text is a template with a call that withChanceReported would report.
func callsChance(text string) bool {
	return strings.Contains(text, "{{") && withChanceReported(text) != text
}

// quotesChance reports whether an argument is a string that calls a chance function if it is passed to tpl.
func quotesChance(argument parse.Node) bool {
	quoted, isString := argument.(*parse.StringNode)
	return isString && callsChance(quoted.Text)
}

// withChanceReported adds reportChance after each call of a chance function whose result is not sorted at once, and after each
// command that has such a call in a string.
func withChanceReported(text string) string {
	if !containsAny(text, chanceFunctions...) {
		return text
	}
	var edits []edit
	sorted := map[parse.Node]bool{}
	for _, pipeline := range pipelinesIn(text) {
		for i, command := range pipeline.Cmds {
			name := functionOf(command)
			if name == "sortAlpha" && len(command.Args) == 2 {
				sorted[command.Args[1]] = true
			}
			rest := slices.DeleteFunc(slices.Clone(pipeline.Cmds[i+1:]), func(c *parse.CommandNode) bool { return functionOf(c) == "uniq" })
			isSorted := len(rest) == 0 && sorted[pipeline] || len(rest) > 0 && functionOf(rest[0]) == "sortAlpha"
			// Sorting takes the chance out of a list, but not out of a number or a shuffled string.
			takesChance := slices.Contains(chanceFunctions, name) && (!isSorted || name != "keys" && name != "values")
			if !takesChance && !slices.ContainsFunc(command.Args, quotesChance) {
				continue
			}
			end := int(command.Position())
			for range command.Args {
				end = endOfOperand(text, end)
			}
			edits = append(edits, edit{end, end, reportChance})
		}
	}
	return applyEdits(text, edits)
}
