package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
)

// The limits of one render in a sandbox.
const (
	maxRenderTime   = 20 * time.Second
	maxRenderMemory = 512 << 20
	maxRenderOutput = 32 << 20
	maxLookups      = 200
)

// runaway is the problem of a chart whose render met a limit.
func runaway(name string) *evidence.Problem {
	return &evidence.Problem{
		Summary: "A chart met a limit, and rendering was stopped",
		Detail: fmt.Sprintf("%s took more than %s, %d MiB of memory, %d MiB of output or %d lookups",
			name, maxRenderTime, maxRenderMemory>>20, maxRenderOutput>>20, maxLookups),
		Remedy: "Look for a loop or a repetition that does not end.",
	}
}

// Sandbox runs templates that are not trusted in a process of its own, since Go cannot stop a goroutine
// or limit its memory. That process has no environment, and so no credential. Close it when done.
type Sandbox struct {
	// Command starts a program that calls ServeRenders.
	Command []string

	mutex   sync.Mutex
	process *exec.Cmd
	worker  channel
	// broken ends all later renders, each of which might take as long again.
	broken error
}

// Close ends the process. A later render starts another.
func (s *Sandbox) Close() {
	if s == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stop(s.broken)
}

// Problem says why the sandbox can render no more, or is nil.
func (s *Sandbox) Problem() *evidence.Problem {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return evidence.AsProblem(s.broken)
}

func (s *Sandbox) stop(why error) {
	if s.broken = why; s.process != nil {
		_ = s.process.Process.Kill() // it may have ended by itself
		_ = s.process.Wait()
		s.process = nil
	}
}

func (s *Sandbox) start() error {
	process := exec.Command(s.Command[0], s.Command[1:]...) //nolint:gosec,noctx // it is this program, and stop ends it
	// A second thread lets its watchdog run beside a template.
	process.Env = []string{"GOMAXPROCS=2"}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		return fmt.Errorf("the renderer could not be started: %w", err)
	}
	s.process, s.worker = process, newChannel(out, in)
	var hello reply
	if err := s.worker.receive(&hello); err != nil {
		return errors.New("the renderer did not start")
	}
	return nil
}

// confine returns what runs a job's templates in the sandbox, with the job's own lookups.
// It is nil if the sandbox is.
func (s *Sandbox) confine(ctx context.Context) func(job, *chart.Chart) (map[string]string, error) {
	if s == nil {
		return nil
	}
	return func(j job, loaded *chart.Chart) (map[string]string, error) {
		const validate = false // Helm did so when it installed
		return s.execute(ctx, j, loaded, validate, func(l lookup) (map[string]any, error) { return l.ask(ctx, j.lookups) })
	}
}

// lookupFunc answers a template's lookup. A nil object is one that does not exist.
type lookupFunc func(lookup) (map[string]any, error)

func (s *Sandbox) execute(ctx context.Context, j job, loaded *chart.Chart, validate bool, answer lookupFunc) (map[string]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.broken == nil && s.process == nil {
		if err := s.start(); err != nil {
			s.stop(err)
		}
	}
	if s.broken != nil {
		return nil, s.broken
	}
	limited, cancel := context.WithTimeout(ctx, maxRenderTime)
	defer cancel()
	process := s.process.Process
	defer context.AfterFunc(limited, func() { _ = process.Kill() })()

	task := request{Chart: packChart(loaded), Values: j.values, Options: j.options, Capabilities: j.capabilities, Validate: validate}
	result, err := s.converse(task, answer)
	switch {
	case err != nil && ctx.Err() != nil:
		s.stop(ctx.Err())
	case err != nil:
		s.stop(runaway(loaded.Name()))
	case result.Error != "":
		return nil, errors.New(result.Error)
	}
	return result.Files, s.broken
}

// converse answers the worker's lookups until it has a result.
func (s *Sandbox) converse(task request, answer lookupFunc) (reply, error) {
	next := task
	for range maxLookups + 1 {
		var got reply
		if err := s.worker.send(next); err != nil {
			return got, err
		}
		if err := s.worker.receive(&got); err != nil || got.Lookup == nil {
			return got, err
		}
		object, err := answer(*got.Lookup)
		if next = (request{Found: object}); err != nil {
			next.LookupError = err.Error()
		}
	}
	return reply{}, io.ErrNoProgress
}
