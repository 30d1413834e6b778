package helm

import (
	"errors"
	"io"
	"math"
	"reflect"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/fxamacker/cbor/v2"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// request is a message to a sandbox's worker: a render, or the answer to its lookup.
type request struct {
	Chart        packedChart
	Values       map[string]any
	Options      chartutil.ReleaseOptions
	Capabilities *chartutil.Capabilities
	Validate     bool

	Found       map[string]any
	LookupError string
}

// reply is a message from the worker: a lookup, or the result.
type reply struct {
	Lookup *lookup
	Files  map[string]string
	Error  string
}

// packedChart has the dependencies that a chart keeps to itself.
type packedChart struct {
	Chart        *chart.Chart
	Dependencies []packedChart
}

func packChart(c *chart.Chart) packedChart {
	packed := packedChart{Chart: c}
	for _, dependency := range c.Dependencies() {
		packed.Dependencies = append(packed.Dependencies, packChart(dependency))
	}
	return packed
}

func (p packedChart) unpack() *chart.Chart {
	for _, dependency := range p.Dependencies {
		p.Chart.AddDependency(dependency.unpack())
	}
	return p.Chart
}

// channel carries CBOR, since JSON would turn a value's integers into floats, which render otherwise.
type channel struct {
	send, receive func(any) error
}

func newChannel(in io.Reader, out io.Writer) channel {
	mode, _ := cbor.DecOptions{ // the options are valid
		DefaultMapType: reflect.TypeFor[map[string]any](), IntDec: cbor.IntDecConvertSignedOrFail, UTF8: cbor.UTF8DecodeInvalid,
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
	return channel{send: cbor.NewEncoder(out).Encode, receive: mode.NewDecoder(in).Decode}
}

var errLimit = errors.New("the render met a limit")

// ServeRenders is the worker of a Sandbox. It returns when its input ends or a render meets a limit,
// and the process must then exit.
func ServeRenders(in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(maxRenderMemory / 2)
	parent, ended := newChannel(in, out), make(chan error, 1)
	// The parent times each render too, but may have been killed.
	overdue := time.NewTimer(maxRenderTime)
	go func() { ended <- serve(parent, overdue) }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return err
		case <-overdue.C:
			return errLimit
		case <-tick:
			if peakMemory() > maxRenderMemory {
				return errLimit
			}
		}
	}
}

// peakMemory returns all that the runtime has mapped. That includes what it has since freed, so an
// allocation that came and went between two looks still counts.
func peakMemory() uint64 {
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	return mapped[0].Value.Uint64()
}

func serve(parent channel, overdue *time.Timer) error {
	for result := (reply{}); ; {
		var task request
		overdue.Stop()
		if err := parent.send(result); err != nil {
			return err
		}
		if err := parent.receive(&task); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		overdue.Reset(maxRenderTime)
		files, err := task.run(parent)
		if result = (reply{Files: files}); err != nil {
			result = reply{Error: err.Error()}
		}
		size := len(result.Error)
		for _, text := range files {
			size += len(text)
		}
		if size > maxRenderOutput || peakMemory() > maxRenderMemory {
			return errLimit
		}
	}
}

func (r request) run(parent channel) (map[string]string, error) {
	loaded := r.Chart.unpack()
	if r.Validate {
		if err := validate(loaded, r.Values, r.Capabilities); err != nil {
			return nil, err
		}
	}
	j := job{values: r.Values, options: r.Options, capabilities: r.Capabilities, lookups: relay{parent: parent}}
	return j.executeHere(loaded)
}
