// Package sandbox renders charts in a second process, with limits on time and memory. Sandbox is the parent's
// side, and Serve is the worker's side.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

// The limits of one render in a sandbox. Its time leaves out the wait for the cluster to answer lookups, and a lookup that is
// repeated counts once.
const (
	maxRenderTime   = 20 * time.Second
	maxRenderMemory = 512 << 20
	maxRenderOutput = 32 << 20
	maxLookups      = 2000
)

// runaway returns the problem to report for a chart whose render exceeded a limit.
func runaway(name string) *evidence.Problem {
	return &evidence.Problem{
		Summary: "A chart exceeded a resource limit, and rendering was stopped",
		Detail: fmt.Sprintf("%s took more than %s, %d MiB of memory, %d MiB of output or %d lookups",
			name, maxRenderTime, maxRenderMemory>>20, maxRenderOutput>>20, maxLookups),
		Hint: "Look for a loop or a repetition that does not end.",
	}
}

// Sandbox runs templates in a process of its own, since Go cannot stop a goroutine or limit its memory. That process inherits
// only the time zone from the environment, and so no credential. Close it when done.
type Sandbox struct {
	// Command starts a program that calls Serve.
	Command []string

	mutex   sync.Mutex
	process *exec.Cmd
	worker  channel
	// broken is why the worker was stopped. Once it is set, every later render fails at once, because each might take
	// just as long to fail.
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
	s.broken = why
	_ = s.endProcess() // the exit status of a killed process says nothing useful
}

// endProcess kills the worker unless it has ended by itself, and returns how it ended.
func (s *Sandbox) endProcess() error {
	process := s.process
	if process == nil {
		return nil
	}
	s.process = nil
	_ = process.Process.Kill()
	return process.Wait()
}

func (s *Sandbox) start() error {
	process := exec.Command(s.Command[0], s.Command[1:]...) //nolint:gosec,noctx // it is this program, and stop ends it
	// A second thread lets its watchdog run beside a template. A render makes much garbage and keeps little, so it is collected less
	// often than usual.
	process.Env = []string{"GOMAXPROCS=2", "GOGC=400"}
	// Templates read and print dates in the local time zone. Its name is Local unless TZ has chosen it.
	if zone := time.Local.String(); zone != "Local" {
		process.Env = append(process.Env, "TZ="+zone)
	}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		return fmt.Errorf("the renderer could not be started: %w", err)
	}
	s.process, s.worker = process, newChannel(out, in)
	var hello reply
	if err := s.worker.receive(&hello); err != nil {
		return fmt.Errorf("the renderer did not start: %w", err)
	}
	return nil
}

// Engine returns an engine that runs templates in the sandbox until ctx ends. For a nil sandbox it runs them in this process.
func (s *Sandbox) Engine(ctx context.Context) render.Engine {
	if s == nil {
		return render.InProcess
	}
	return func(loaded *chart.Chart, task render.Request) (map[string]string, error) {
		return s.run(ctx, loaded, task)
	}
}

func (s *Sandbox) run(ctx context.Context, loaded *chart.Chart, task render.Request) (map[string]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.broken == nil && s.process == nil {
		if err := s.start(); err != nil {
			s.stop(err)
		}
	}
	if s.broken != nil {
		return nil, evidence.AsProblem(s.broken)
	}
	process := s.process.Process
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()

	result, err := s.converse(loaded, task)
	switch {
	case err != nil && ctx.Err() != nil:
		s.stop(ctx.Err())
	case result.OverLimit:
		s.stop(runaway(loaded.Name()))
	case err != nil:
		s.stop(crashed(loaded.Name(), err, s.endProcess()))
	case result.SchemaError != nil:
		return nil, result.SchemaError
	case result.Error != "":
		return nil, errors.New(result.Error)
	default:
		return result.Files, nil
	}
	return nil, evidence.AsProblem(s.broken)
}

// crashed returns the problem to report for a worker that stopped responding without having exceeded a limit.
func crashed(chartName string, answerErr, exitErr error) *evidence.Problem {
	return &evidence.Problem{
		Summary: "The process that renders charts stopped unexpectedly",
		Detail:  fmt.Sprintf("while it rendered %s: %v (%v)", chartName, answerErr, exitErr),
		Hint:    "It may have run out of memory. Check this machine's limit, and look for a template that builds a very large value.",
	}
}

// converse sends the worker a render, and answers its lookups until it has a result.
func (s *Sandbox) converse(loaded *chart.Chart, task render.Request) (reply, error) {
	next := request{
		Chart: packChart(loaded), Values: task.Values, Release: task.Release, Capabilities: task.Capabilities,
		ValidateOnly: task.ValidateOnly,
	}
	timeLeft, asked := maxRenderTime, map[render.Query]bool{}
	for len(asked) <= maxLookups {
		started := time.Now()
		got, err := s.exchange(next, timeLeft)
		if err != nil || got.Lookup == nil {
			return got, err
		}
		timeLeft -= time.Since(started)
		next, asked[*got.Lookup] = request{}, true
		if task.Lookup == nil {
			continue
		}
		if next.Found, err = task.Lookup(*got.Lookup); err != nil {
			next.LookupError = err.Error()
		}
	}
	return reply{OverLimit: true}, nil
}

// exchange sends the worker one message and returns its reply. It kills a worker that has not replied within the limit.
func (s *Sandbox) exchange(message request, limit time.Duration) (got reply, err error) {
	process := s.process.Process
	overdue := time.AfterFunc(limit, func() { _ = process.Kill() })
	// A worker that exceeds a limit reports that and exits. So read its reply even if the message could not be sent.
	if err = s.worker.send(message); err == nil || errors.Is(err, syscall.EPIPE) {
		err = s.worker.receive(&got)
	}
	if !overdue.Stop() {
		return reply{OverLimit: true}, nil
	}
	return got, err
}
