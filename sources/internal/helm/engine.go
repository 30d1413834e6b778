package helm

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/rollcall/rollcall/internal/evidence"
)

const notesFile = "NOTES.txt"

// job is one render. Its methods return changed copies.
type job struct {
	parser       *parser
	load         func() (*chart.Chart, error)
	values       map[string]any
	options      chartutil.ReleaseOptions
	capabilities *chartutil.Capabilities
	// lookups is nil to have every lookup find nothing.
	lookups engine.ClientProvider
	// onlyHooks has run return the hooks in place of the manifest.
	onlyHooks bool
	// confined, if set, runs the templates in place of this process, and answers their lookups itself.
	confined func(job, *chart.Chart) (map[string]string, error)
}

// output is all that one render makes.
type output struct {
	manifest, hooks evidence.Objects
	// crds are those of the chart and of its enabled dependencies.
	crds []chart.CRD
}

func (j job) run() (evidence.Objects, error) {
	out, err := j.render()
	if j.onlyHooks {
		return out.hooks, err
	}
	return out.manifest, err
}

func (j job) render() (output, error) {
	loaded, err := j.load()
	if err != nil {
		return output{}, err
	}
	files, err := j.execute(loaded)
	if err != nil {
		return output{}, err
	}
	out, err := j.parse(files)
	out.crds = loaded.CRDObjects()
	return out, err
}

// execute returns the text that each template renders.
func (j job) execute(loaded *chart.Chart) (map[string]string, error) {
	values := cloneValues(j.values)
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return nil, err
	}
	if j.values = values; j.confined != nil {
		return j.confined(j, loaded)
	}
	return j.executeHere(loaded)
}

// executeHere takes a chart whose dependencies have been processed.
func (j job) executeHere(loaded *chart.Chart) (map[string]string, error) {
	if rewritten := withDummies(loaded, j.values); rewritten != nil {
		quick := j
		quick.lookups = newDummyLookups(j.lookups)
		// Only the chart as it was written can say whether it fails, and where.
		if files, err := quick.runTemplates(rewritten); err == nil {
			return files, nil
		}
	}
	return j.runTemplates(loaded)
}

func (j job) runTemplates(loaded *chart.Chart) (map[string]string, error) {
	// Helm checked the values when it installed, and a schema may refer to others on the network.
	const skipSchema = true
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, j.values, j.options, j.capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	if j.lookups != nil {
		return engine.RenderWithClientProvider(loaded, scope, j.lookups)
	}
	return engine.Render(loaded, scope)
}

// parse cuts the rendered files into documents exactly as Helm does before it stores them.
func (j job) parse(files map[string]string) (output, error) {
	out := output{manifest: evidence.Objects{}, hooks: evidence.Objects{}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, notesFile) {
			continue
		}
		for _, document := range splitDocuments(files[name]) {
			text := sourceComment + name + "\n" + document + "\n"
			objects := evidence.Objects{}
			if err := j.parser.stream(text, objects); err != nil {
				return output{}, err
			}
			out.add(objects)
		}
	}
	return out, nil
}

// add keeps hooks apart, since one may share its name with an object of the manifest.
func (out output) add(objects evidence.Objects) {
	for ref, object := range objects {
		if isHook(object) {
			out.hooks[ref] = object
		} else {
			out.manifest[ref] = object
		}
	}
}

func clone(value any, edit func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for name, child := range value {
			copied[name] = clone(child, edit)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = clone(child, edit)
		}
		return copied
	case string:
		return edit(value)
	}
	return value
}

var (
	action  = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	nowCall = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[.$\w]*\bnow\b[.\w]*`)
)

// shiftNow moves a template's clock by 400 days and 13:01:01, which changes every part of a date.
// Helm 3 has no way to replace a template function.
func shiftNow(text string) string {
	if !strings.Contains(text, "now") {
		return text
	}
	return action.ReplaceAllStringFunc(text, func(code string) string {
		return nowCall.ReplaceAllStringFunc(code, func(word string) string {
			if method, ok := strings.CutPrefix(word, "now"); ok {
				return `(now | dateModify "9613h1m1s")` + method
			}
			return word
		})
	})
}

// later is the same render at another time.
func (j job) later() job {
	load := j.load
	j.values, _ = clone(j.values, shiftNow).(map[string]any)
	j.load = func() (*chart.Chart, error) {
		loaded, err := load()
		eachChart(loaded, func(c *chart.Chart) {
			c.Values, _ = clone(c.Values, shiftNow).(map[string]any)
			for _, file := range slices.Concat(c.Templates, c.Files) {
				file.Data = []byte(shiftNow(string(file.Data)))
			}
		})
		return loaded, err
	}
	return j
}

// olderCluster is the same render some minor versions of Kubernetes ago.
func (j job) olderCluster(minors int) job {
	j.capabilities = j.capabilities.Copy()
	minor, _ := strconv.Atoi(strings.TrimSuffix(j.capabilities.KubeVersion.Minor, "+"))
	j.capabilities.KubeVersion = chartutil.KubeVersion{Major: "1", Minor: strconv.Itoa(minor - minors), Version: fmt.Sprintf("v1.%d.99", minor-minors)}
	j.capabilities.HelmVersion.Version = "v3.17.99"
	return j
}

// plainCluster is the same render for a cluster that has no extensions.
func (j job) plainCluster() job {
	j.capabilities = j.capabilities.Copy()
	j.capabilities.APIVersions = chartutil.DefaultVersionSet
	return j
}

func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	if c == nil {
		return
	}
	visit(c)
	for _, sub := range c.Dependencies() {
		eachChart(sub, visit)
	}
}

// mentions reports whether any template of a chart has one of the words.
func mentions(root *chart.Chart, words ...string) bool {
	found := false
	eachChart(root, func(c *chart.Chart) {
		for _, template := range c.Templates {
			found = found || slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(template.Data, []byte(word)) })
		}
	})
	return found
}
