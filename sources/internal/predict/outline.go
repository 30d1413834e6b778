package predict

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// outline describes which values an apply's chart accepts, as far as that is known without rendering the chart.
type outline struct {
	apply apply
	chart *chart.Chart
	keys  *helmchart.Keys
	// missingSubcharts names the subcharts that are not available, and that a render therefore leaves out.
	missingSubcharts []string
}

// outlineOf reads the chart of an apply.
func (r *Release) outlineOf(a apply) (*outline, error) {
	load := r.storedChart
	if a.chart != nil {
		load = a.chart.Decoded
	}
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	o := &outline{apply: apply{chart: a.chart, values: a.values}, chart: loaded, keys: helmchart.KeysOf(loaded)}
	if a.chart.IsComplete() {
		return o, nil
	}
	dependencies := loaded.Metadata.Dependencies
	if loaded.Lock != nil {
		dependencies = slices.Concat(dependencies, loaded.Lock.Dependencies)
	}
	for _, dependency := range dependencies {
		if dependency != nil {
			o.missingSubcharts = append(o.missingSubcharts, dependency.Name, dependency.Alias)
		}
	}
	if a.chart != nil {
		o.missingSubcharts = append(o.missingSubcharts, a.chart.Missing...)
	}
	for _, revision := range r.facts.Revisions {
		for _, object := range revision.Objects {
			if subchart := object.Subchart(); subchart != "" {
				o.missingSubcharts = append(o.missingSubcharts, subchart)
			}
		}
	}
	return o, nil
}

// lacksSubcharts reports whether the chart is known to have subcharts that a render leaves out.
func (o *outline) lacksSubcharts() bool { return len(o.missingSubcharts) > 0 }

// covers reports whether a render shows all that the value at a path does. It does not if the value may be for a missing subchart.
func (o *outline) covers(path fieldpath.Path) bool {
	if o.apply.chart != nil && !o.lacksSubcharts() {
		return true
	}
	if len(path) == 0 {
		return !o.lacksSubcharts()
	}
	top := path[0].Name
	if slices.Contains(o.missingSubcharts, top) || top == "tags" || top == "global" && o.lacksSubcharts() {
		return false
	}
	// Helm's record has no trace of a subchart that is turned off, and any key may be a subchart's condition.
	// The only sign of such a subchart is a default, or an "enabled" key, that no template reads.
	_, hasDefault := o.chart.Values[top]
	_, hasSwitch := path[:1].Child("enabled").Get(o.apply.values)
	mistyped := !hasDefault && o.keys.Nearest(path[:1]) != nil
	return o.keys.InTemplates(top) || mistyped || !hasDefault && !hasSwitch && !strings.EqualFold(top, "global")
}
