package sandbox

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

var errLimit = errors.New("the render exceeded a limit")

// Serve is the worker of a Sandbox. It returns when its input ends or a render exceeds a limit, and the process must then exit.
func Serve(in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(maxRenderMemory / 2)
	parent := newChannel(in, out)
	err := serveWithinLimits(parent)
	if errors.Is(err, errLimit) {
		return errors.Join(err, parent.send(reply{OverLimit: true}))
	}
	return err
}

func serveWithinLimits(parent channel) error {
	// The parent times each render too, but it may have been killed.
	overdue, ended := time.NewTimer(maxRenderTime), make(chan error, 1)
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

// peakMemory returns all the memory that the Go runtime has mapped. That includes memory that it has since freed, so a
// large allocation counts even if it was freed between two checks.
func peakMemory() uint64 {
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	return mapped[0].Value.Uint64()
}

// serve answers requests until the parent closes the channel. Its first reply is empty, and says that the worker has started.
func serve(parent channel, overdue *time.Timer) error {
	var result reply
	for {
		overdue.Stop()
		if err := parent.send(result); err != nil {
			return err
		}
		var task request
		if err := parent.receive(&task); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		overdue.Reset(maxRenderTime)
		result = task.run(func(query render.Query) (map[string]any, error) {
			overdue.Stop()
			defer overdue.Reset(maxRenderTime)
			return parent.lookup(query)
		})
		size := len(result.Error)
		for _, text := range result.Files {
			size += len(text)
		}
		if size > maxRenderOutput || peakMemory() > maxRenderMemory {
			return errLimit
		}
	}
}

func (r request) run(lookup render.Lookup) reply {
	files, err := render.InProcess(r.Chart.unpack(), render.Request{
		Values: r.Values, Release: r.Release, Capabilities: r.Capabilities, ValidateOnly: r.ValidateOnly, Lookup: lookup,
	})
	result := reply{Files: files}
	if err != nil && !errors.As(err, &result.SchemaError) {
		result.Error = err.Error()
	}
	return result
}

// lookup asks the parent to answer a template's lookup.
func (c channel) lookup(query render.Query) (map[string]any, error) {
	var answer request
	if err := errors.Join(c.send(reply{Lookup: &query}), c.receive(&answer)); err != nil {
		return nil, err
	}
	if answer.LookupError != "" {
		return nil, fmt.Errorf("lookup of %s: %s", query.Kind, answer.LookupError)
	}
	return answer.Found, nil
}
