package helm

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Side is a release before or after a commit.
type Side struct {
	// Chart is nil for Helm's copy of it.
	Chart  *Chart
	Values map[string]any
}

// Values returns the values that the release is rendered with.
func (r *Renderer) Values() map[string]any { return r.base.values }

func (r *Renderer) jobFor(side Side) job {
	j := r.storedWith(nil)
	if side.Chart != nil && len(side.Chart.Missing) == 0 {
		j.load = side.Chart.load
	} else if side.Chart != nil {
		j.load = side.Chart.loadAlone
	}
	j.values = side.Values
	return j
}

// loadAlone leaves out the list of dependencies, since Helm refuses a chart that lacks one of them.
func (c *Chart) loadAlone() (*chart.Chart, error) {
	loaded, err := c.load()
	if err == nil {
		loaded.Metadata.Dependencies = nil
	}
	return loaded, err
}

// Render renders one side.
func (r *Renderer) Render(side Side) (evidence.Objects, error) { return r.jobFor(side).run() }

// RenderSides renders a release on either side of a commit.
func (r *Renderer) RenderSides(before, after Side) (effect evidence.Effect, err error) {
	if effect.Before, err = r.Render(before); err != nil {
		return evidence.Effect{}, err
	}
	if effect.After, err = r.Render(after); err != nil {
		return evidence.Effect{}, err
	}
	effect.BeforeValues, effect.AfterValues = before.Values, after.Values
	if !maps.Equal(effect.Before, effect.After) {
		effect.Twins = twinsOf(r.jobFor(after))
	}
	return effect, nil
}

// ChangedFiles lists the files in which two versions of a chart differ.
func ChangedFiles(before, after *Chart) []string {
	old := map[string][]byte{}
	for _, file := range before.files {
		old[file.Name] = file.Data
	}
	var changed []string
	for _, file := range after.files {
		if data, had := old[file.Name]; !had || !bytes.Equal(data, file.Data) {
			changed = append(changed, file.Name)
		}
		delete(old, file.Name)
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(changed, maps.Keys(old))))
}

// Outline is what a chart shows of the values that it takes.
type Outline struct {
	side  Side
	chart *chart.Chart
	keys  *keys
	// absent names the subcharts that a render leaves out.
	absent []string
}

// Outline reads a side's chart.
func (r *Renderer) Outline(side Side) (*Outline, error) {
	load := r.release.storedChart
	if side.Chart != nil {
		load = side.Chart.shared
	}
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	o := &Outline{side: side, chart: loaded, keys: keysOf(loaded)}
	if side.Chart != nil && len(side.Chart.Missing) == 0 {
		return o, nil
	}
	dependencies := loaded.Metadata.Dependencies
	if loaded.Lock != nil {
		dependencies = slices.Concat(dependencies, loaded.Lock.Dependencies)
	}
	for _, dependency := range dependencies {
		if dependency != nil {
			o.absent = append(o.absent, dependency.Name, dependency.Alias)
		}
	}
	if side.Chart != nil {
		o.absent = append(o.absent, side.Chart.Missing...)
	}
	for _, revision := range r.release.Revisions {
		for _, object := range revision.Objects {
			if subchart := object.Subchart(); subchart != "" {
				o.absent = append(o.absent, subchart)
			}
		}
	}
	return o, nil
}

// Partial reports whether the chart is known to have subcharts that a render leaves out.
func (o *Outline) Partial() bool { return len(o.absent) > 0 }

// Covers reports whether a render shows all that a value does, which it does not for a subchart's.
func (o *Outline) Covers(path fieldpath.Path) bool {
	if o.side.Chart != nil && !o.Partial() {
		return true
	}
	if len(path) == 0 {
		return !o.Partial()
	}
	top := path[0].Name
	if slices.Contains(o.absent, top) || top == "tags" || top == "global" && o.Partial() {
		return false
	}
	// Helm's record keeps no trace of a subchart that is turned off, and a subchart's condition may be
	// any key. What gives one away is a default or a switch that no template reads.
	_, hasDefault := o.chart.Values[top]
	_, hasSwitch := path[:1].Child("enabled").Get(o.side.Values)
	mistyped := !hasDefault && o.keys.nearest(path[:1]) != nil
	return o.keys.inTemplates(top) || mistyped || !hasDefault && !hasSwitch && !strings.EqualFold(top, "global")
}
