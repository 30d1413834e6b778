package helm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Helm 3 has no way to replace a template function. But lookup is at hand in every scope and may
// return any Go value, so a call of genCA is rewritten as a call of a method of what lookup finds.
const (
	dummiesVersion = "rollcall/dummies"
	findDummies    = `(lookup "` + dummiesVersion + `" "" "" "all").dummies.`
)

// costlyFunctions are those that dummies has a method for.
var costlyFunctions = []string{
	"bcrypt", "htpasswd", "genPrivateKey", "genCA", "genCAWithKey",
	"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// costlyWords has a part of each of their names.
var costlyWords = []string{"bcrypt", "htpasswd", "genPrivateKey", "genCA", "SignedCert"}

func mayBeCostly(text string) bool {
	return strings.Contains(text, "{{") && containsAny(text, costlyWords...)
}

// withDummies returns a copy of a chart that generates no key, or nil if the chart generates none.
func withDummies(loaded *chart.Chart, values map[string]any) *chart.Chart {
	// A value or a file is rewritten only as it is passed to tpl, since it may also be printed as it is.
	inData := anyData(loaded, values, mayBeCostly)
	if !inData && !mentions(loaded, costlyWords...) {
		return nil
	}
	copied, changed := copyChart(loaded), false
	eachChart(copied, func(c *chart.Chart) {
		for _, template := range c.Templates {
			text := string(template.Data)
			if rewritten := callDummies(text, inData); rewritten != text {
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
func (d *dummies) ForTpl(text string) string { return callDummies(text, true) }

// callDummies rewrites a template's calls of costly functions and, with throughTpl, those of tpl.
func callDummies(text string, throughTpl bool) string {
	if !mayBeCostly(text) && (!throughTpl || !strings.Contains(text, "tpl")) {
		return text
	}
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	for _, command := range commandsIn(text) {
		name, start := functionOf(command), int(command.Args[0].Position())
		switch end := start + len(name); {
		case slices.Contains(costlyFunctions, name):
			edits = append(edits, edit{start, end, findDummies + strings.ToUpper(name[:1]) + name[1:]})
		case name == "tpl" && throughTpl && len(command.Args) > 1:
			after := endOfOperand(text, end)
			edits = append(edits, edit{end, end, " (" + findDummies + "ForTpl"}, edit{after, after, ")"})
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var rewritten strings.Builder
	done := 0
	for _, e := range edits {
		rewritten.WriteString(text[done:e.start] + e.text)
		done = e.end
	}
	return rewritten.String() + text[done:]
}

// dummyLookups answers the lookup for the dummies, and passes on the others.
type dummyLookups struct {
	// cluster is nil to have those find nothing.
	cluster engine.ClientProvider
	dummies *dummies
}

func newDummyLookups(cluster engine.ClientProvider) dummyLookups {
	return dummyLookups{cluster: cluster, dummies: &dummies{keys: map[string]bool{}}}
}

func (l dummyLookups) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	switch {
	case apiVersion == dummiesVersion:
		return fixedAnswer{object: map[string]any{"dummies": l.dummies}}, false, nil
	case l.cluster == nil:
		return fixedAnswer{object: map[string]any{}}, false, nil
	}
	return l.cluster.GetClientFor(apiVersion, kind)
}

// fixedAnswer is a client for Helm's lookup, which only gets and lists.
type fixedAnswer struct {
	dynamic.NamespaceableResourceInterface
	object map[string]any
}

func (f fixedAnswer) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	return &unstructured.Unstructured{Object: f.object}, nil
}

// List answers "not found", since even an empty list would be a map with a key.
func (f fixedAnswer) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
}
