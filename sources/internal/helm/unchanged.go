package helm

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
)

// isUnchanged reports whether Helm's manifest is known to be what a chart renders, because Helm
// rendered it from the same inputs. Any doubt is left for a render to settle.
func (r *Renderer) isUnchanged(source *Chart) bool {
	if !r.manifestIsHelmsOwn() || !r.hasStoredInputs(source) {
		return false
	}
	newest := r.release.Newest()
	// A hook's object is compared with a render, and only a render shows which parts of it are random.
	for ref, hook := range newest.Hooks {
		if staysInCluster(ref, hook) {
			return false
		}
	}
	needs := source.needs()
	return needs.metBy(r.base.values) && needs.madeAll(newest.Objects)
}

// manifestIsHelmsOwn reports whether the newest manifest came straight from the apply that state
// describes. The record does not say whether a post-renderer ran, so only state can vouch for that.
func (r *Renderer) manifestIsHelmsOwn() bool {
	intent, newest := r.release.Intent, r.release.Newest()
	return r.release.onlyByTerraform && newest.Status == "deployed" && r.release.Restored(newest) == 0 &&
		intent.Revision == newest.Number && !intent.PostRender
}

// hasStoredInputs reports whether a chart and Terraform's values are those in Helm's record. That
// holds no subcharts, so it says nothing of a chart that has some.
func (r *Renderer) hasStoredInputs(source *Chart) bool {
	current, err := source.shared()
	if err != nil || len(current.Dependencies()) > 0 || !r.valuesAgree() {
		return false
	}
	stored, err := r.release.storedChart()
	return err == nil && sameChart(current, stored)
}

// needs is what a chart's templates take from outside the chart.
type needs struct {
	chart *chart.Chart
	// open means that they may read the cluster, the clock, or a template that the chart lacks.
	open bool
	// templates holds the names of its files as a manifest gives them, and defined those of all its templates.
	templates, defined map[string]bool
	// reads are the values that they read.
	reads [][]string
}

var clockWord = regexp.MustCompile(`\b(now|ago)\b`)

// readsOutside goes by words, since a text may be put together before tpl is given it.
func readsOutside(text string) bool {
	return containsAny(text, "lookup", "Capabilities", "Subcharts") ||
		strings.Contains(text, "{{") && containsAny(text, "now", "ago") && clockWord.MatchString(text)
}

func needsOf(c *chart.Chart) *needs {
	n := &needs{chart: c, templates: map[string]bool{}, defined: map[string]bool{}}
	if n.open = slices.ContainsFunc(c.Templates, func(t *chart.File) bool { return readsOutside(string(t.Data)) }); n.open {
		return n
	}
	var included []string
	for _, template := range c.Templates {
		text := string(template.Data)
		n.templates[path.Join(c.Name(), template.Name)] = true
		defined, used, ok := templateNames(text)
		for _, name := range defined {
			n.defined[name] = true
		}
		n.open, included = n.open || !ok, append(included, used...)
		n.reads = append(n.reads, valuesReadBy(text)...)
	}
	n.open = n.open || !n.definesAll(included) || anyData(c, nil, n.isOpenData)
	return n
}

var valuesUse = regexp.MustCompile(`\bValues\b((?:\.\w+)*)`)

// valuesReadBy returns the keys that follow each use of .Values. There are none where it is used whole.
func valuesReadBy(text string) [][]string {
	if !strings.Contains(text, "{{") {
		return nil
	}
	var reads [][]string
	for _, match := range valuesUse.FindAllStringSubmatch(text, -1) {
		reads = append(reads, strings.Split(match[1], ".")[1:])
	}
	return reads
}

// templateNames returns the templates that a text defines and those that it uses. ok is false if
// one of the names is computed, other than that of a file of the same chart.
func templateNames(text string) (defined, used []string, ok bool) {
	computed := false
	defined, ok = walkTemplate(text, func(node parse.Node) {
		switch node := node.(type) {
		case *parse.TemplateNode:
			used = append(used, node.Name)
		case *parse.CommandNode:
			if functionOf(node) != "include" || len(node.Args) < 2 {
				return
			}
			if name, literal := node.Args[1].(*parse.StringNode); literal {
				used = append(used, name.Text)
			} else if !strings.Contains(node.Args[1].String(), ".Template.BasePath") {
				computed = true
			}
		}
	})
	return defined, used, ok && !computed
}

func (n *needs) definesAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !n.defined[name] })
}

// isOpenData reports whether a value or a file would need more than the chart if tpl were given it.
func (n *needs) isOpenData(text string) bool {
	if readsOutside(text) {
		return true
	}
	if !strings.Contains(text, "{{") || !containsAny(text, "include", "template") {
		return false
	}
	_, used, ok := templateNames(text)
	return !ok || !n.definesAll(used)
}

// metBy reports whether the chart and some values are all that the templates need.
func (n *needs) metBy(values map[string]any) bool {
	if n.open || anyText(values, n.isOpenData) {
		return false
	}
	merged := evidence.Merge(n.chart.Values, values)
	inDoubt := func(keys []string) bool { return subchartCouldFill(merged, keys) }
	readsInDoubt := func(text string) bool { return slices.ContainsFunc(valuesReadBy(text), inDoubt) }
	return !slices.ContainsFunc(n.reads, inDoubt) && !anyData(n.chart, values, readsInDoubt)
}

// subchartCouldFill reports whether a value is absent or a map. Either may have held the defaults of
// a subchart that has since been deleted, of which Helm's record shows nothing.
func subchartCouldFill(values map[string]any, keys []string) bool {
	if len(keys) == 0 {
		return true
	}
	value, _ := evidence.ValueAt(values, keys)
	_, isMap := value.(map[string]any)
	return value == nil || isMap
}

// madeAll reports whether each object names one of the chart's own templates as its source.
func (n *needs) madeAll(objects evidence.Objects) bool {
	for _, object := range objects {
		if !n.templates[object.Template] {
			return false
		}
	}
	return true
}
