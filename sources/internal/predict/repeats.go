package predict

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// repeatable is a request that several questions ask about. It is rendered only when needed, and the result is kept.
type repeatable struct {
	release *Release
	request render.Request
	// first renders the request. second renders it with other random numbers and at another time.
	first, second func() (render.Output, error)
	// tookChance means that the second render took a small random number, or the keys of a map in Go's random order.
	tookChance bool
}

func (r *Release) newRepeatable(request render.Request) *repeatable {
	renders := &repeatable{release: r, request: request}
	renders.first = sync.OnceValues(func() (render.Output, error) { return render.Render(r.engine, request) })
	renders.second = sync.OnceValues(renders.again)
	return renders
}

// renderedApply is an apply that has been asked about before.
type renderedApply struct {
	apply   apply
	renders *repeatable
}

// rendersOf returns the same repeatable each time that it is given an equal apply.
func (r *Release) rendersOf(a apply) *repeatable {
	at := slices.IndexFunc(r.applies, func(known renderedApply) bool {
		return known.apply.chart == a.chart && reflect.DeepEqual(known.apply.values, a.values) &&
			reflect.DeepEqual(known.apply.reusedValues, a.reusedValues)
	})
	if at < 0 {
		at, r.applies = len(r.applies), append(r.applies, renderedApply{apply: a, renders: r.newRepeatable(r.requestFor(a))})
	}
	return r.applies[at].renders
}

// objects returns the parsed result of the first render.
func (p *repeatable) objects() (rendered, error) { return p.release.parse(p.first()) }

// again renders the request once more. It does so at another time, unless the chart then fails.
func (p *repeatable) again() (render.Output, error) {
	request := p.request.NoticingChance(func() { p.tookChance = true })
	output, err := render.Render(p.release.engine, request.Later())
	if err != nil {
		return render.Render(p.release.engine, request)
	}
	return output, nil
}

// repeatsAfterChance is how often a render that takes a chance is repeated, since its result may be the same many times.
const repeatsAfterChance = 32

// repeats returns the distinct results of rendering the request again. Usually it renders once, which is enough to show a
// password or a date. pick chooses between the manifest and the hooks.
func (p *repeatable) repeats(pick func(rendered) evidence.Objects) []evidence.Objects {
	var distinct []evidence.Objects
	add := func(result rendered, err error) {
		isKnown := slices.ContainsFunc(distinct, func(other evidence.Objects) bool { return maps.Equal(other, pick(result)) })
		if err == nil && !isKnown {
			distinct = append(distinct, pick(result))
		}
	}
	add(p.release.parse(p.second()))
	for done := 1; p.tookChance && done < repeatsAfterChance; done++ {
		add(p.release.parse(p.again()))
	}
	return distinct
}

func manifestOf(result rendered) evidence.Objects { return result.manifest }
func hooksOf(result rendered) evidence.Objects    { return result.hooks }

// beforeAndAfter pairs the objects on either side of an apply. If they differ, it renders the apply again, so that
// a difference which is due to chance can be told from one that is due to the apply.
func beforeAndAfter(before, after evidence.Objects, madeAfter *repeatable) evidence.Renders {
	renders := evidence.Renders{Before: before, After: after}
	if !maps.Equal(before, after) {
		renders.Repeats = madeAfter.repeats(manifestOf)
	}
	return renders
}
