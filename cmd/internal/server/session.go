package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
)

// session holds what one verification of a target needs. Close it when done.
type session struct {
	place
	request engine.Request
	// source and verification are nil if they could not be created, and problem then says why.
	site         *sources.Target
	verification *engine.Verification
	problem      error
	// isGuessed means that the branch and the commit come from guessCommit, and that the Terraform root is not known.
	presumed bool
	// superseded means that this result was not posted, because another process's result took precedence.
	superseded atomic.Bool
}

// openSession finds the target's branch, Terraform root and rules, and builds the engine's request. It always returns a
// session. If something cannot be read, the session has a problem, and falls back on where the target was last found.
func (s *Server) open(ctx context.Context, t *target) *session {
	n := &session{}
	options, err := s.sourceOptions(ctx, t)
	if err == nil {
		n.site, err = s.openSite(ctx, t, options)
	}
	n.place = t.lastPlace()
	if n.site != nil && (n.site.Tip != "" || err == nil) {
		options = n.site.Options
		// The repository's configuration file is parsed below. A panic in doing so must be posted to GitHub like any
		// other problem.
		var configErr error
		if n.tip != "" && n.tip != n.site.Tip && t.Sources.Commit == "" {
			s.noteLanding(t)
		}
		panicErr := s.catch(t, func() { configErr = n.moveTo(t, n.site) })
		err = cmp.Or(err, panicErr, configErr)
		t.update(func() { t.place, t.status.tip = n.place, n.tip })
	}
	if err != nil && n.site != nil && n.tip == "" {
		s.presume(ctx, t, n)
	}
	options.Branch, options.Dir = n.branch, n.dir
	options.VarFiles, options.Vars = n.rules.Variables.Files, n.rules.Variables.Assignments
	options.Commit = cmp.Or(t.Sources.Commit, n.tip)
	if err != nil {
		options.Commit = n.commit
	}
	n.request = engine.Request{
		Sources: options, Policy: n.rules.Policy, Timeout: n.rules.Timeout,
		OnPanic: func(text string) { t.log.Error("internal error", "error", text) },
	}
	n.request.Policy.Tokens = s.tokens(t)
	if t.GitHubRepository != "" {
		n.request.Policy.HideValues = n.rules.Policy.HideValues || !n.rules.ShowsValues && !s.isPrivate(ctx, t)
		n.request.Gate = s.newGate(t, options, n.place)
		warn := n.request.Gate.Warn
		n.request.Gate.Warn = func(err error) {
			n.superseded.CompareAndSwap(false, errors.Is(err, gate.ErrSuperseded))
			warn(err)
		}
	}
	n.problem = err
	return n
}

// noteNewCommit starts the wait for a new commit's apply. A wait that is already under way is not restarted, or a busy
// branch would stay pending for ever.
func (s *Server) noteLanding(t *target) {
	awaitsApply := s.view(t).report.Awaited().Polled.Runs
	t.update(func() {
		if !awaitsApply || t.landed.IsZero() {
			t.landed = s.Clock.Now()
		}
	})
}

// guessCommit is used when the workspace, which says which branch is deployed, has not answered since the server
// started. A pass from before the start may still be keeping the gates open, so the problem must be posted somewhere.
// It takes the tip of the configured branch, or the tip of the default branch if that has a verification's status.
func (s *Server) presume(ctx context.Context, t *target, n *session) {
	branch, tip := n.site.Presumed()
	if tip == "" || t.GitHubRepository == "" || t.Sources.Commit != "" {
		return
	}
	if t.Sources.Branch != "" || s.postedOn(ctx, t, tip).Posted {
		n.branch, n.commit, n.presumed = branch, tip, true
	}
}

// createVerification creates the engine's verification, which starts its timeout.
func (n *session) begin() {
	if n.problem == nil {
		n.verification, n.problem = engine.New(n.request)
	}
}

// updateFrom updates the location from a target that has just been opened, and reads the rules from the repository's
// configuration file. If that file is broken, the rules stay as they were.
func (p *place) moveTo(t *target, site *sources.Target) error {
	p.branch, p.dir, p.workspace, p.tip = site.Options.Branch, site.Options.Dir, site.Options.Workspace, site.Tip
	if t.Sources.Commit == "" {
		p.commit = site.Tip
	}
	data, file, err := site.Config(t.ConfigFile)
	if err != nil {
		err = fmt.Errorf("%s: %w", file, err)
	}
	var rules Rules
	if err == nil {
		rules, err = t.Configure(file, data)
	}
	if err != nil {
		return &evidence.Problem{Summary: "The configuration file cannot be used", Detail: err.Error()}
	}
	if ignored := strings.Join(rules.Ignored, ", "); ignored != "" && ignored != strings.Join(p.rules.Ignored, ", ") {
		t.log.Warn("ignoring keys that only the targets file may set", "file", file, "keys", ignored)
	}
	p.rules = rules
	return nil
}

var errNoAnswer = &evidence.Problem{Summary: "The git remote or the workspace did not answer in time"}

// openSource finds the target's branch and Terraform root. It gives up after readLimit.
func (s *Server) openSite(ctx context.Context, t *target, options sources.Options) (*sources.Target, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.readLimit(t), errNoAnswer)
	defer cancel()
	type opened struct {
		site *sources.Target
		err  error
	}
	discard := func(late opened) {
		if late.site != nil {
			late.site.Close()
		}
	}
	found, err := engine.Guard(ctx, s.Clock, func() (found opened) {
		found.site, found.err = sources.OpenTarget(ctx, options)
		return found
	}, discard)
	if panicked, isPanic := errors.AsType[engine.PanicError](err); isPanic {
		return nil, s.logPanic(t, string(panicked))
	}
	if ctx.Err() != nil {
		discard(found)
		return nil, context.Cause(ctx)
	}
	return found.site, found.err
}

// publish posts the result, or the problem that prevented one. gatesLeft means that some gates could not be brought up
// to date.
func (n *session) publish(ctx context.Context, result engine.Result) (gatesLeft bool, err error) {
	if n.problem == nil {
		report, err := n.verification.Publish(ctx, result)
		return report.LeftGatesWrong(), err
	}
	if n.request.Gate == nil || n.commit == "" {
		return false, nil
	}
	// The problem may be that git cannot be read, and the gates must close all the same.
	openBase := n.request.Gate.OpenBase
	n.request.Gate.OpenBase = func(ctx context.Context, branch string) (gate.Base, error) {
		if n.presumed {
			return gate.BlindBase(n.branch, n.commit, n.problem), nil
		}
		base, err := openBase(ctx, branch)
		if err != nil {
			return gate.BlindBase(n.branch, n.commit, err), nil
		}
		return base, nil
	}
	n.request.Sources.Commit = n.commit
	return false, engine.PublishProblem(ctx, n.request, evidence.AsProblem(n.problem))
}

// close releases the session. If nothing was published, it also stops the refresh of the gates that the read began.
func (n *session) close() {
	if n.verification != nil {
		n.verification.Postpone()
		n.verification.Close()
	}
	if n.site != nil {
		n.site.Close()
	}
}
