package render

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// Later returns the same request at another date and time of day.
func (r Request) Later() Request {
	load := r.Chart
	r.Values = nested.Map(nested.MapStrings(r.Values, shiftNow))
	r.Chart = func() (*chart.Chart, error) {
		loaded, err := load()
		helmchart.Each(loaded, func(c *chart.Chart) {
			c.Values = nested.Map(nested.MapStrings(c.Values, shiftNow))
			for _, file := range slices.Concat(c.Templates, c.Files) {
				if bytes.Contains(file.Data, []byte("{{")) {
					file.Data = []byte(shiftNow(string(file.Data)))
				}
			}
		})
		return loaded, err
	}
	return r
}

// nowCall matches a word that may be a call of now. It also matches a quoted string, so that the word is not found inside one.
var nowCall = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[.$\w]*\bnow\b[.\w]*`)

// shiftNow moves a template's clock by 400 days and 13:01:01, which changes every part of a date.
// Helm 3 has no way to replace a template function.
func shiftNow(text string) string {
	var edits []edit
	for start, code := range helmchart.Actions(text) {
		if !strings.Contains(code, "now") {
			continue
		}
		for _, word := range nowCall.FindAllStringIndex(code, -1) {
			if at := start + word[0]; strings.HasPrefix(text[at:], "now") {
				edits = append(edits, edit{at, at + len("now"), `(now | dateModify "9613h1m1s")`})
			}
		}
	}
	return applyEdits(text, edits)
}

// ForOlderCluster returns the same request as it would have been some minor versions of Kubernetes ago.
func (r Request) ForOlderCluster(minors int) Request {
	r.Capabilities = r.Capabilities.Copy()
	minor, _ := strconv.Atoi(strings.TrimSuffix(r.Capabilities.KubeVersion.Minor, "+"))
	minor -= minors
	r.Capabilities.KubeVersion = chartutil.KubeVersion{Major: "1", Minor: strconv.Itoa(minor), Version: fmt.Sprintf("v1.%d.99", minor)}
	r.Capabilities.HelmVersion.Version = "v3.17.99"
	return r
}

// ForPlainCluster returns the same request for a cluster that serves only the built-in APIs.
func (r Request) ForPlainCluster() Request {
	r.Capabilities = r.Capabilities.Copy()
	r.Capabilities.APIVersions = chartutil.DefaultVersionSet
	return r
}

// WithoutLookups returns the same request for a cluster in which lookup finds nothing, as before an install.
func (r Request) WithoutLookups() Request {
	r.Lookup = nil
	return r
}
