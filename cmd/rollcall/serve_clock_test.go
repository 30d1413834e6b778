package main

import (
	"context"
	"net"
	"sync"
	"time"

	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/test/lab"
)

// serveOn runs the service inside the test on the given clock, until stop is called.
func (d *deployment) serveOn(on clock.WithTicker, targets string) (s *lab.Service, stop func()) {
	d.Helper()
	s, args := d.NewService(targets)
	var command settings
	command.Service.TargetsFile = args[2]
	options, err := command.serverOptions(&console{err: &s.Log, vars: d.Env})
	lab.Must(d, err)
	options.Clock = on
	verifier, err := server.New(options)
	lab.Must(d, err)
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", s.Address)
	lab.Must(d, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- verifier.Serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		lab.Must(d, <-ended)
	})
	d.Cleanup(stop)
	return s, stop
}

// clockedService is a service with the default settings, on a clock that moves only when the test says so. A slow machine therefore
// cannot make it late.
type clockedService struct {
	*lab.Service
	*deployment
	clock *clocktesting.FakeClock
	stop  func()
}

func (d *deployment) serveClocked(targets string) *clockedService {
	d.Helper()
	delete(d.Env, "ROLLCALL_TIMEOUT")
	c := &clockedService{deployment: d, clock: clocktesting.NewFakeClock(time.Now())}
	c.Service, c.stop = d.serveOn(c.clock, "targets:"+targets)
	return c
}

// skipTo moves the clock to a time, a second at a time.
func (c *clockedService) skipTo(at time.Time) {
	for c.clock.Now().Before(at) {
		c.clock.Step(min(time.Second, at.Sub(c.clock.Now())))
		time.Sleep(20 * time.Millisecond)
	}
}

// await waits for a condition. Meanwhile it moves the clock by a step for each look, but never past the limit.
func (c *clockedService) await(what string, step time.Duration, limit time.Time, holds func() bool) {
	c.Helper()
	c.Until(what, func() bool {
		if holds() {
			return true
		}
		c.clock.Step(max(0, min(step, limit.Sub(c.clock.Now()))))
		return false
	})
}

// awaitSoon waits for a condition while the clock runs slowly, so that the service's short pauses end.
func (c *clockedService) awaitSoon(what string, holds func() bool) {
	c.Helper()
	c.await(what, 50*time.Millisecond, c.clock.Now().Add(time.Minute), holds)
}

// awaitBy requires that a condition comes to hold with the clock no later than limit.
func (c *clockedService) awaitBy(what string, limit time.Time, holds func() bool) {
	c.Helper()
	c.skipTo(limit.Add(-8 * time.Second))
	c.await(what, 100*time.Millisecond, limit, holds)
}

// awaitFault waits until the service has sent a source a request that was spoilt, which its next poll or heartbeat does.
func (c *clockedService) awaitFault(source string, by time.Time) {
	c.Helper()
	c.await("a request to "+source, time.Second, by, c.hasMetFault(source))
}

func (d *deployment) hasMetFault(source string) func() bool {
	return func() bool {
		_, spoilt := d.Proxies[source].Counts()
		return spoilt > 0
	}
}

func (d *deployment) hasState(commit, context, state string) func() bool {
	return func() bool { return d.GitHub.Status(commit, context).State == state }
}
