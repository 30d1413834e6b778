package render

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// Helm 3 has no way to replace a template function. However, lookup can be called from any scope and can return any Go
// value. So a call of genCA is rewritten to look up a special API version, and to call the GenCA method of the result.
const (
	fakesVersion = "rollcall/fakes"
	findFakes    = `(lookup "` + fakesVersion + `" "" "" "all").fakes.`
)

// costlyFunctions are those that fakes has a method for.
var costlyFunctions = []string{
	"bcrypt", "htpasswd", "genPrivateKey", "genCA", "genCAWithKey",
	"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// costlyWords has a substring of the name of each of the costlyFunctions, for a quick search of a template's text.
var costlyWords = []string{"bcrypt", "htpasswd", "genPrivateKey", "genCA", "SignedCert"}

func mayBeCostly(text string) bool {
	return strings.Contains(text, "{{") && containsAny(text, costlyWords...)
}

// withFakes returns a copy of a chart whose templates call the fakes. It returns nil if the chart calls no costly
// function.
func withFakes(loaded *chart.Chart, values map[string]any) *chart.Chart {
	// A value or a file may contain a template. It is rewritten only at the moment that it is passed to tpl, because
	// the chart may also print it unchanged.
	inData := helmchart.AnyData(loaded, values, mayBeCostly)
	if !inData && !helmchart.Mentions(loaded, costlyWords...) {
		return nil
	}
	copied, changed := helmchart.Copy(loaded), false
	helmchart.Each(copied, func(c *chart.Chart) {
		for _, template := range c.Templates {
			text := string(template.Data)
			rewritten := callFakes(text, inData)
			if rewritten != text {
				template.Data, changed = []byte(rewritten), true
			}
		}
	})
	if !changed {
		return nil
	}
	return copied
}

// ForTpl rewrites the text that a template passes to tpl.
func (f *fakes) ForTpl(text string) string { return callFakes(text, true) }

// callFakes rewrites a template to call the fakes in place of the costly functions. If throughTpl is set, it also makes
// each call of tpl rewrite its argument in the same way.
func callFakes(text string, throughTpl bool) string {
	if !mayBeCostly(text) && (!throughTpl || !strings.Contains(text, "tpl")) {
		return text
	}
	var edits []edit
	for _, command := range commandsIn(text) {
		name, start := functionOf(command), int(command.Args[0].Position())
		end := start + len(name)
		switch {
		case slices.Contains(costlyFunctions, name):
			edits = append(edits, edit{start, end, findFakes + strings.ToUpper(name[:1]) + name[1:]})
		case name == "tpl" && throughTpl && len(command.Args) > 1:
			after := endOfOperand(text, end)
			edits = append(edits, edit{end, end, " (" + findFakes + "ForTpl"}, edit{after, after, ")"})
		}
	}
	return applyEdits(text, edits)
}

// answerWithFakes returns a Lookup that answers the lookup for the fakes, and passes on the others. cluster may be nil.
func answerWithFakes(cluster Lookup) Lookup {
	functions := &fakes{keys: map[string]bool{}}
	return func(query Query) (map[string]any, error) {
		if query.APIVersion == fakesVersion {
			return map[string]any{"fakes": functions}, nil
		}
		return cluster.find(query)
	}
}
