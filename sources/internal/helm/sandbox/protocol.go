package sandbox

import (
	"io"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// request is a message to a sandbox's worker: a render, or the answer to its lookup.
type request struct {
	Chart        packedChart
	Values       map[string]any
	Release      chartutil.ReleaseOptions
	Capabilities *chartutil.Capabilities
	ValidateOnly bool

	Found       map[string]any
	LookupError string
}

// reply is a message from the worker: a lookup, or the result.
type reply struct {
	Lookup *render.Query
	Files  map[string]string
	Error  string
	// SchemaError is set in place of Error if the values do not fit the chart's schema.
	SchemaError *render.SchemaError
	// OverLimit means that the render took too much time, memory or output, and that the worker is exiting.
	OverLimit bool
}

// packedChart is a chart with its dependencies, which Helm keeps in an unexported field.
type packedChart struct {
	Chart        *chart.Chart
	Dependencies []packedChart
	// These repeat the lists and maps of the chart's metadata. Helm's own fields are left out of a message if they are empty,
	// and a template would then print null in place of [] or {}.
	Keywords, Sources []string
	Maintainers       []*chart.Maintainer
	Requirements      []*chart.Dependency
	Annotations       map[string]string
}

func packChart(c *chart.Chart) packedChart {
	m := c.Metadata
	packed := packedChart{
		Chart: c, Keywords: m.Keywords, Sources: m.Sources, Maintainers: m.Maintainers, Requirements: m.Dependencies, Annotations: m.Annotations,
	}
	for _, dependency := range c.Dependencies() {
		packed.Dependencies = append(packed.Dependencies, packChart(dependency))
	}
	return packed
}

func (p packedChart) unpack() *chart.Chart {
	m := p.Chart.Metadata
	m.Keywords, m.Sources, m.Maintainers, m.Dependencies, m.Annotations = p.Keywords, p.Sources, p.Maintainers, p.Requirements, p.Annotations
	for _, dependency := range p.Dependencies {
		p.Chart.AddDependency(dependency.unpack())
	}
	return p.Chart
}

// channel carries messages between the two processes. It uses CBOR, because JSON would turn the integers in values into
// floats, which templates print differently.
type channel struct {
	send, receive func(any) error
}

func newChannel(in io.Reader, out io.Writer) channel {
	mode, _ := cbor.DecOptions{ // the options are valid
		DefaultMapType: reflect.TypeFor[map[string]any](), IntDec: cbor.IntDecConvertSignedOrFail, UTF8: cbor.UTF8DecodeInvalid,
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
	// The worker's watchdog may send while a template's lookup does.
	var sending sync.Mutex
	encoder := cbor.NewEncoder(out)
	send := func(message any) error {
		sending.Lock()
		defer sending.Unlock()
		return encoder.Encode(message)
	}
	return channel{send: send, receive: mode.NewDecoder(in).Decode}
}
