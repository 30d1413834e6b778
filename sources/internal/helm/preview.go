package helm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Previewer renders what an apply would give a release. Its charts and values are not trusted, so they
// run in a sandbox, and lookup gives them stand-ins.
type Previewer struct {
	renderer Renderer
	install  bool
	confine  func(standIns *StandIns, validate bool) func(job, *chart.Chart) (map[string]string, error)
	// lookedUp means that a lookup has found something, and lookupProblem is why one could not be answered.
	lookedUp      atomic.Bool
	lookupProblem atomic.Pointer[evidence.Problem]
	withheld      atomic.Bool
}

// Trial is one render.
type Trial struct {
	// Chart is nil for Helm's copy of it.
	Chart    *Chart
	Values   map[string]any
	StandIns *StandIns
	// ReusedValues, if set, are the deployed values, for an upgrade that keeps the deployed chart's defaults.
	ReusedValues map[string]any
}

// NewPreviewer prepares the next revision of a release, or its first if it is not installed. Its lookups
// are given objects that have no namespace, and those in lookupNamespace, which may be empty.
func NewPreviewer(ctx context.Context, client *kube.Client, release *Release, sandbox *Sandbox, lookupNamespace string) *Previewer {
	p := &Previewer{install: !release.Installed()}
	options := chartutil.ReleaseOptions{Name: release.Name, Namespace: release.Namespace, Revision: 1, IsInstall: p.install, IsUpgrade: !p.install}
	if !p.install {
		options.Revision = release.Newest().Number + 1
	}
	p.renderer = Renderer{
		release: release, current: currentObjects(ctx, client),
		base: job{parser: release.parser, capabilities: capabilitiesOf(client), options: options},
	}
	var found parallel.Memo[lookup, []map[string]any]
	p.confine = func(standIns *StandIns, validate bool) func(job, *chart.Chart) (map[string]string, error) {
		answer := func(l lookup) (map[string]any, error) {
			objects, err := found.Get(l, func() ([]map[string]any, error) { return l.read(ctx, client) })
			if err != nil && !errors.Is(err, kube.ErrNotServed) {
				p.lookupProblem.Store(evidence.AsProblem(err))
			}
			p.lookedUp.CompareAndSwap(false, len(objects) > 0)
			allowed := slices.DeleteFunc(slices.Clone(objects), func(object map[string]any) bool {
				namespace, _ := nested.Value(object, "metadata", "namespace").(string)
				return namespace != "" && namespace != lookupNamespace
			})
			p.withheld.CompareAndSwap(false, len(allowed) < len(objects))
			return l.answer(allowed, standIns), err
		}
		return func(j job, loaded *chart.Chart) (map[string]string, error) {
			return sandbox.execute(ctx, j, loaded, validate, answer)
		}
	}
	return p
}

func (l lookup) read(ctx context.Context, client *kube.Client) (objects []map[string]any, err error) {
	resource, err := client.Resource(l.APIVersion, l.Kind)
	if err != nil {
		return nil, err
	}
	if !kube.IsName(l.Namespace) || !kube.IsName(l.Name) {
		return nil, nil
	}
	query := kube.Query{Resource: resource}
	if resource.Namespaced {
		query.Namespace = l.Namespace
	}
	if l.Name == "" {
		objects, err = kube.List[map[string]any](ctx, client, query)
	} else if object, getErr := kube.Get[map[string]any](ctx, client, query, l.Name); object != nil {
		objects = append(objects, *object)
	} else {
		err = getErr
	}
	for _, object := range objects {
		object["apiVersion"], object["kind"] = resource.APIVersion, resource.Kind
	}
	return objects, err
}

func (l lookup) answer(objects []map[string]any, standIns *StandIns) map[string]any {
	items := make([]any, len(objects))
	for i, object := range objects {
		items[i] = standIns.inObject(object)
	}
	switch {
	case l.Name == "":
		return map[string]any{"apiVersion": l.APIVersion, "kind": l.Kind + "List", "items": items}
	case len(items) == 0:
		return nil
	}
	return nested.Map(items[0])
}

// LookedUp reports whether any render so far was given an object of the cluster.
func (p *Previewer) LookedUp() bool { return p.lookedUp.Load() }

// Withheld reports whether a lookup found an object that the chart was not given.
func (p *Previewer) Withheld() bool { return p.withheld.Load() }

// LookupProblem says why a lookup could not be answered, or is nil.
func (p *Previewer) LookupProblem() *evidence.Problem { return p.lookupProblem.Load() }

// rendererFor returns a Renderer whose jobs are confined.
func (p *Previewer) rendererFor(t Trial) *Renderer {
	r := p.renderer
	r.base.values, r.base.confined = t.Values, p.confine(t.StandIns, false)
	return &r
}

func (p *Previewer) jobFor(t Trial) job {
	j := p.rendererFor(t).jobFor(Side{Chart: t.Chart, Values: t.Values})
	if load := j.load; t.ReusedValues != nil {
		j.load = func() (*chart.Chart, error) {
			loaded, err := load()
			stored, storedErr := p.renderer.release.storedChart()
			if err = cmp.Or(err, storedErr); err == nil {
				loaded.Values, err = chartutil.CoalesceValues(stored, t.ReusedValues)
			}
			return loaded, err
		}
	}
	return j
}

// Render returns a trial's objects.
func (p *Previewer) Render(t Trial) (evidence.Objects, error) { return p.jobFor(t).run() }

// RenderWithHooks returns its hooks too.
func (p *Previewer) RenderWithHooks(t Trial) (objects, hooks evidence.Objects, err error) {
	out, err := p.jobFor(t).render()
	return out.manifest, out.hooks, err
}

// Repeat returns what an upgrade that changed nothing would write, or nil if that is not known. The chart
// is Helm's copy, with the subcharts of source, which may be nil. That is trusted, and sees the real secrets.
func Repeat(ctx context.Context, client *kube.Client, release *Release, source *Chart) evidence.Objects {
	r, err := NewRenderer(ctx, client, release, nil)
	if err != nil {
		return nil
	}
	if source != nil && len(source.Missing) > 0 {
		source = nil
	}
	if outline, err := r.Outline(Side{Chart: source, Values: r.base.values}); err != nil || outline.Partial() {
		return nil
	}
	j := r.storedWith(source)
	j.options.Revision, j.options.IsInstall, j.options.IsUpgrade = release.Newest().Number+1, false, true
	objects, _ := j.run() // they are nil after an error
	return objects
}

// Validate makes the checks that Helm does before it renders.
func (p *Previewer) Validate(t Trial) error {
	j := p.jobFor(t)
	j.confined = p.confine(t.StandIns, true)
	_, err := j.files()
	return err
}

// Twins repeats a trial with other random numbers and another time.
func (p *Previewer) Twins(t Trial) []evidence.Objects { return twinsOf(p.jobFor(t)) }

// Deployed renders the newest revision again from Helm's copy of its chart. The trial's chart, which
// may be nil, supplies the subcharts.
func (p *Previewer) Deployed(t Trial) (evidence.Objects, error) {
	if t.Chart != nil && len(t.Chart.Missing) > 0 {
		t.Chart = nil
	}
	j := p.rendererFor(t).storedWith(t.Chart)
	j.values = t.Values
	j.options.Revision--
	j.options.IsInstall = p.renderer.release.Newest().Install
	j.options.IsUpgrade = !j.options.IsInstall
	return j.run()
}

// Outline reads a trial's chart.
func (p *Previewer) Outline(t Trial) (*Outline, error) {
	return p.rendererFor(t).Outline(Side{Chart: t.Chart, Values: t.Values})
}

// IdleValues is as a Renderer's.
func (p *Previewer) IdleValues(t Trial, o *Outline, before map[string]any, edits []Edit) []evidence.IdleValue {
	return p.rendererFor(t).IdleValues(o, before, edits)
}

// CRDs returns the definitions in the crds/ of a trial's chart and of its enabled dependencies, that
// differ from those of an earlier chart. That is nil for Helm's copy, and has none before an install.
func (p *Previewer) CRDs(t Trial, earlier *Chart) []evidence.CRD {
	filesOf := func(source *Chart) []chart.CRD {
		t.Chart = source
		loaded, err := p.jobFor(t).load()
		if err != nil || chartutil.ProcessDependenciesWithMerge(loaded, maps.Clone(t.Values)) != nil {
			return nil
		}
		return loaded.CRDObjects()
	}
	source := t.Chart
	files := filesOf(source)
	if !p.install {
		old := filesOf(earlier)
		files = slices.DeleteFunc(files, func(file chart.CRD) bool {
			return slices.ContainsFunc(old, func(other chart.CRD) bool { return slices.Equal(file.File.Data, other.File.Data) })
		})
	}
	return p.renderer.crds(files, source)
}
