package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/githubapi"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

const (
	// postingTime is enough to write 200 statuses at GitHub's pace, with a secondary limit on the way.
	postingTime = 6 * time.Minute
	// lastWords fits in the 7.5 seconds that a runner gives a cancelled step.
	lastWords = 5 * time.Second
	// headStart is how long the first refresh of the gate may go on after the verdict is in.
	headStart = 5 * time.Second
)

// poster takes a verification to GitHub. Without --github it does nothing.
type poster struct {
	*settings
	console  *console
	gatherer *sources.Gatherer
	github   *reporters.GitHub
	waiting  atomic.Bool

	once           sync.Once
	mutex          sync.Mutex
	commit, branch string
	first          bool
	stopRefresh    func()
}

func (p *poster) connect(gatherer *sources.Gatherer) error {
	if !p.settings.github {
		return nil
	}
	api, err := githubapi.FromEnvironment(p.sources.Network)
	if err != nil {
		return fmt.Errorf("--github: %w", err)
	}
	p.gatherer, p.github = gatherer, &reporters.GitHub{API: api, Name: p.policy.Name, ReportOnly: p.policy.ReportOnly}
	return nil
}

// begin marks a new commit as pending, and closes the gate while it is verified. A failure here is
// left for end to meet and report.
func (p *poster) begin(ctx context.Context, commit, branch string) {
	if p.github == nil {
		return
	}
	p.once.Do(func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.commit, p.branch = commit, branch
		if p.first, _ = p.github.Begin(ctx, commit); !p.first {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = p.refreshGate(ctx, branch, reserveAtStart)
		}()
		p.stopRefresh = func() {
			defer time.AfterFunc(headStart, cancel).Stop()
			<-done
			cancel()
		}
	})
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (p *poster) end(ctx context.Context, result outcome) error {
	if p.github == nil {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.stopRefresh != nil {
		p.stopRefresh()
	}
	report := result.report
	// Being stopped says nothing new about a commit that has its verdict.
	if ctx.Err() != nil && !p.first && report.Verdict != verify.Fail {
		return nil
	}
	// When git could not be read, the commit that we were given still needs to hear of it.
	if report.Commit = p.commit; p.commit == "" && report.Verdict != verify.Fail && p.sources.PullRequest == 0 {
		report.Commit = cmp.Or(p.sources.Commit, sources.EventCommit())
	}
	if !fullSHA.MatchString(report.Commit) {
		return errors.New("nothing was posted to GitHub, because no commit was found on the remote")
	}
	posting, cancel := context.WithTimeout(context.WithoutCancel(ctx), postingTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })()

	lineage := evidence.Lineage{Branch: p.branch}
	var lineageErr error
	if p.gatherer != nil && !result.abandoned {
		lineage, lineageErr = p.gatherer.Lineage(posting)
	}
	publishErr := p.persist(posting, func() error { return p.github.Publish(posting, report, lineage, result.looked) })
	var left []int
	refreshErr := p.persist(posting, func() (err error) {
		if left, err = p.refreshGate(posting, p.branch, reserveAtEnd); errors.Is(err, errNoGate) {
			p.console.complain(err)
			return nil
		}
		return err
	})
	if len(left) > 0 {
		p.console.say("the gate was left as it was on %d pull requests, within GitHub's limits, and the next run mends those: %s", len(left), numbers(left))
	}
	return cmp.Or(publishErr, refreshErr, lineageErr)
}

// persist repeats a piece of posting that failed, in case the fault passes.
func (s *settings) persist(ctx context.Context, post func() error) error {
	for try := 1; ; try++ {
		if err := post(); err == nil || try == tries || githubapi.Limited(err) || httpx.Sleep(ctx, s.backoff(try)) != nil {
			return err
		}
	}
}

// refreshGate decides the gate again for the open pull requests, by the base branch's configuration.
func (p *poster) refreshGate(ctx context.Context, branch string, reserve int) (left []int, err error) {
	var base *sources.Base
	if p.gatherer != nil {
		base, err = p.gatherer.Base(ctx, branch, p.github.API)
	} else {
		base, err = sources.OpenBase(ctx, p.sources, p.github.API)
	}
	if err != nil {
		return nil, err
	}
	defer base.Close()
	gate := *p.settings
	var configErr error
	// A --config that is not in the repository leaves the gate's settings as this run has them.
	if data, name, err := base.Config(p.config); err == nil {
		configErr = gate.applyConfig(pflag.NewFlagSet("", pflag.ContinueOnError), name, data)
	}
	return gate.refresh(ctx, base, p.github, reserve, configErr)
}
