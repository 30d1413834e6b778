package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/fxamacker/cbor/v2"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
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

// lookup is for a list if it has no name.
type lookup struct{ APIVersion, Kind, Namespace, Name string }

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

// ServeRenders is the worker of a Sandbox. It returns when its input ends or its memory passes the
// limit, and the process must then exit.
func ServeRenders(in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(maxRenderMemory / 2)
	parent, ended := newChannel(in, out), make(chan error, 1)
	go func() { ended <- serve(parent) }()
	used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return err
		case <-tick:
			if metrics.Read(used); used[0].Value.Uint64()+used[1].Value.Uint64() > maxRenderMemory {
				return ErrRunaway
			}
		}
	}
}

func serve(parent channel) error {
	for result := (reply{}); ; {
		var task request
		if err := parent.send(result); err != nil {
			return err
		}
		if err := parent.receive(&task); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		files, err := task.run(parent)
		if result = (reply{Files: files}); err != nil {
			result = reply{Error: err.Error()}
		}
		size := len(result.Error)
		for _, text := range files {
			size += len(text)
		}
		if size > maxRenderOutput {
			return ErrRunaway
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

// relay passes a template's lookups to the parent. Helm only gets and lists.
type relay struct {
	dynamic.NamespaceableResourceInterface
	parent channel
	lookup lookup
}

func (r relay) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	r.lookup = lookup{APIVersion: apiVersion, Kind: kind}
	return r, true, nil
}

func (r relay) Namespace(name string) dynamic.ResourceInterface {
	r.lookup.Namespace = name
	return r
}

func (r relay) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	r.lookup.Name = name
	var answer request
	switch err := errors.Join(r.parent.send(reply{Lookup: &r.lookup}), r.parent.receive(&answer)); {
	case err != nil:
		return nil, err
	case answer.LookupError != "":
		return nil, fmt.Errorf("lookup of %s: %s", r.lookup.Kind, answer.LookupError)
	case answer.Found == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &unstructured.Unstructured{Object: answer.Found}, nil
}

func (r relay) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := r.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return list.ToList()
}
