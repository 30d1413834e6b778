package helm

import (
	"maps"
	"reflect"
	"strings"
	"unicode"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// A disguise is what stands in for a secret in a twin.
type disguise func(secret any, _ evidence.Secrecy) any

// disguises are tried in turn. The first keeps nothing of a secret, and the second suits a chart
// that takes one apart or checks its form.
var disguises = []disguise{placeholder, scramble}

// placeholderText is a plain word to YAML, and base64 of a plain word.
const placeholderText = "c3RhbmRpbnRleHQx"

func placeholder(secret any, _ evidence.Secrecy) any {
	switch number := secret.(type) {
	case float64:
		return otherNumber(number)
	case int64:
		return otherNumber(number)
	}
	return placeholderText
}

// otherNumber stays positive, and shares no digits with a long number.
func otherNumber[N float64 | int64](n N) N {
	if n == 7 {
		return 3
	}
	return 7
}

// scramble changes every letter and digit, and keeps the length and the punctuation.
func scramble(secret any, secrecy evidence.Secrecy) any {
	text, _ := secret.(string)
	other := func(r, usual, spare rune) rune {
		if unicode.ToLower(r) == unicode.ToLower(usual) {
			return spare
		}
		return usual
	}
	scrambled := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsDigit(r):
			return other(r, '7', '3')
		case unicode.IsUpper(r):
			return other(r, 'Q', 'Z')
		case r > unicode.MaxASCII, unicode.IsLetter(r):
			return other(r, 'q', 'z')
		}
		return r
	}, text)
	if scrambled == text {
		return placeholder(secret, secrecy)
	}
	return scrambled
}

// concealed renders with something else in place of each secret. Lookups find nothing, so that what
// they read from the cluster is not in the twin either. The error quotes no secret.
func (j job) concealed(inputs evidence.Inputs) (twin output, err error) {
	values := j.values
	j.lookups, j.load = nil, withoutSecretDefaults(j.load, inputs)
	for i, disguise := range disguises {
		j.values, _ = inputs.Replace(values, disguise)
		out, failure := j.render()
		if failure == nil {
			return out, nil
		}
		if i == 0 {
			err = failure
		}
	}
	return output{}, err
}

// withoutSecretDefaults loads a chart with a placeholder for each default whose key holds a secret.
// With reuse_values, Helm stores the earlier values as the chart's defaults, secrets among them.
func withoutSecretDefaults(load func() (*chart.Chart, error), inputs evidence.Inputs) func() (*chart.Chart, error) {
	return func() (*chart.Chart, error) {
		loaded, err := load()
		if err != nil || len(loaded.Values) == 0 {
			return loaded, err
		}
		for _, values := range inputs.Values {
			disguised, _ := inputs.Replace(values, placeholder)
			loaded.Values = disguiseDefaults(loaded.Values, values, disguised)
		}
		return loaded, nil
	}
}

// disguiseDefaults returns a copy of defaults that has disguised's value wherever that departs from values.
func disguiseDefaults(defaults, values, disguised map[string]any) map[string]any {
	defaults = maps.Clone(defaults)
	for key, value := range values {
		inner, isMap := defaults[key].(map[string]any)
		items, isList := defaults[key].([]any)
		switch {
		case evidence.IsSwitch(defaults[key]), isList && len(items) == 0, reflect.DeepEqual(value, disguised[key]):
		case isMap:
			defaults[key] = disguiseDefaults(inner, nested.Map(value), nested.Map(disguised[key]))
		default:
			defaults[key] = disguised[key]
		}
	}
	return defaults
}

// failure returns the error of a render in words that are safe to show. A template can put anything
// in its error, so that of a twin is taken.
func (j job) failure(err error, inputs evidence.Inputs) string {
	if inputs.Secrecy(j.values) == evidence.Harmless {
		return err.Error()
	}
	if _, err = j.concealed(inputs); err == nil {
		return "It renders with other text in place of the sensitive values, so the error is about one of them and is not shown."
	}
	return strings.ReplaceAll(err.Error(), placeholderText, "[redacted]")
}

// Conceal renders a side with something else in place of the values that inputs hold secret. Whatever
// else a render of that side has was made from one. The twin is nil if the chart refuses the stand-ins.
func (r *Renderer) Conceal(side Side, inputs evidence.Inputs) evidence.Objects {
	twin, _ := r.jobFor(side).concealed(inputs)
	return twin.manifest
}

// Charts are those that a release's objects were rendered from. Each is nil where Helm's copy was used.
type Charts struct {
	// Source is the chart of the release's Render, and Before and After are those of the commit's effect.
	Source, Before, After *Chart
}

// Trace makes a twin of each rendering of a release that a secret went into. It reads nothing.
func (r *Renderer) Trace(facts *evidence.Release, inputs evidence.Inputs, charts Charts) *evidence.Trace {
	trace := &evidence.Trace{Accounts: inputs.Accounts}
	source := charts.Source
	if source != nil && len(source.Missing) > 0 {
		source = nil
	}
	// conceal pairs each manifest with the twin's, and the hooks with its hooks.
	conceal := func(j job, past bool, hooks evidence.Objects, manifests ...evidence.Objects) {
		var twin *output
		for i, objects := range append(manifests, hooks) {
			if len(objects) == 0 || inputs.Secrecy(j.values) == evidence.Harmless {
				continue
			}
			if twin == nil {
				out, _ := j.concealed(inputs) // without a twin, only the chart's own words are shown
				twin = &out
			}
			made := twin.manifest
			if i == len(manifests) {
				made = twin.hooks
			}
			rendering := evidence.Rendering{Values: j.values, Objects: objects, Past: past}
			trace.Concealed = append(trace.Concealed, inputs.Concealment(rendering, made))
		}
	}
	render := facts.Render
	for i, revision := range facts.Revisions {
		stored := r.base
		stored.load, stored.values, stored.options = r.release.loader(revision, source), revision.Values, r.release.optionsOf(revision)
		if i == 0 && render.OwnHave(revision) {
			conceal(stored, false, revision.Hooks, revision.Objects, render.Have)
		} else {
			conceal(stored, i > 0, revision.Hooks, revision.Objects)
		}
	}
	wanted := r.jobFor(Side{Chart: source, Values: facts.WantedValues(facts.Newest())})
	conceal(wanted, false, render.Hooks.Want, render.Want)
	if effect := facts.RenderedEffect(); effect != nil {
		conceal(r.jobFor(Side{Chart: charts.Before, Values: effect.BeforeValues}), true, nil, effect.Before)
		conceal(r.jobFor(Side{Chart: charts.After, Values: effect.AfterValues}), false, nil, effect.After)
	}
	if len(trace.Concealed) > 0 {
		loaded, _ := withoutSecretDefaults(wanted.load, inputs)() // a chart that cannot be loaded vouches for no words
		trace.ChartText = textOf(loaded)
	}
	return trace
}

// textOf returns the templates and default values of a chart and its subcharts.
func textOf(root *chart.Chart) []string {
	var texts []string
	eachChart(root, func(c *chart.Chart) {
		texts = append(texts, c.Metadata.Name, c.Metadata.Version, c.Metadata.AppVersion)
		for _, template := range c.Templates {
			texts = append(texts, string(template.Data))
		}
		for text := range nested.Strings(c.Values) {
			texts = append(texts, text)
		}
	})
	return texts
}
