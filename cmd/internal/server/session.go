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
	location
	request engine.Request
	// source and verification are nil if they could not be created, and problem then says why.
	source       *sources.Target
	verification *engine.Verification
	problem      error
	// isGuessed means that the branch and the commit come from guessCommit, and that the Terraform root is not known.
	isGuessed bool
	// superseded means that this result was not posted, because another process's result took precedence.
	superseded atomic.Bool
}

// openSession finds the target's branch, Terraform root and rules, and builds the engine's request. It always returns a
// session. If something cannot be read, the session has a problem, and falls back on where the target was last found.
func (s *Server) openSession(ctx context.Context, t *target) *session {
	sess := &session{}
	options, err := s.sourceOptions(ctx, t)
	if err == nil {
		sess.source, err = s.openSource(ctx, t, options)
	}
	sess.location = t.lastLocation()
	if sess.source != nil && (sess.source.Tip != "" || err == nil) {
		options = sess.source.Options
		// The repository's configuration file is parsed below. A panic in doing so must be posted to GitHub like any
		// other problem.
		var configErr error
		if sess.tip != "" && sess.tip != sess.source.Tip && t.Sources.Commit == "" {
			s.noteNewCommit(t)
		}
		panicErr := s.recoverPanic(t, func() { configErr = sess.updateFrom(t, sess.source) })
		err = cmp.Or(err, panicErr, configErr)
		t.update(func() { t.location, t.status.tip = sess.location, sess.tip })
	}
	if err != nil && sess.source != nil && sess.tip == "" {
		s.guessCommit(ctx, t, sess)
	}
	options.Branch, options.Dir = sess.branch, sess.dir
	options.VarFiles, options.Vars = sess.rules.Variables.Files, sess.rules.Variables.Assignments
	options.Commit = cmp.Or(t.Sources.Commit, sess.tip)
	if err != nil {
		options.Commit = sess.commit
	}
	sess.request = engine.Request{
		Sources: options, Policy: sess.rules.Policy, Timeout: sess.rules.Timeout,
		OnPanic: func(text string) { t.log.Error("internal error", "error", text) },
	}
	sess.request.Policy.Tokens = s.tokens(t)
	if t.GitHubRepository != "" {
		sess.request.Policy.HideValues = sess.rules.Policy.HideValues || (!sess.rules.ShowsValues && !s.isPrivate(ctx, t))
		sess.request.Gate = s.newGate(t, options, sess.location)
		if err == nil {
			sess.request.Gate.Idle = s.idleness(ctx, t, *sess.request.Gate, sess.location)
		}
		warn := sess.request.Gate.Warn
		sess.request.Gate.Warn = func(err error) {
			sess.superseded.CompareAndSwap(false, errors.Is(err, gate.ErrSuperseded))
			warn(err)
		}
	}
	sess.problem = err
	return sess
}

// noteNewCommit starts the wait for a new commit's apply. A wait that is already under way is not restarted, or a busy
// branch would stay pending for ever.
func (s *Server) noteNewCommit(t *target) {
	awaitsApply := s.view(t).report.Awaited().Polled.Runs
	t.update(func() {
		if !awaitsApply || t.newCommitAt.IsZero() {
			t.newCommitAt = s.Clock.Now()
		}
	})
}

// guessCommit is used when the workspace, which says which branch is deployed, has not answered since the server
// started. A pass from before the start may still be keeping the gates open, so the problem must be posted somewhere.
// It takes the tip of the configured branch, or the tip of the default branch if that has a verification's status.
func (s *Server) guessCommit(ctx context.Context, t *target, sess *session) {
	branch, tip := sess.source.AssumedBranch()
	if tip == "" || t.GitHubRepository == "" || t.Sources.Commit != "" {
		return
	}
	if t.Sources.Branch != "" || s.postedStatus(ctx, t, tip).Posted {
		sess.branch, sess.commit, sess.isGuessed = branch, tip, true
	}
}

// createVerification creates the engine's verification, which starts its timeout.
func (sess *session) createVerification() {
	if sess.problem == nil {
		sess.verification, sess.problem = engine.New(sess.request)
	}
}

// updateFrom updates the location from a target that has just been opened, and reads the rules from the repository's
// configuration file. If that file is broken, the rules stay as they were.
func (l *location) updateFrom(t *target, source *sources.Target) error {
	l.branch, l.dir, l.workspace, l.tip = source.Options.Branch, source.Options.Dir, source.Options.Workspace, source.Tip
	if t.Sources.Commit == "" {
		l.commit = source.Tip
	}
	data, file, err := source.Config(t.ConfigFile)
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
	ignored := strings.Join(rules.Ignored, ", ")
	if ignored != "" && ignored != strings.Join(l.rules.Ignored, ", ") {
		t.log.Warn("ignoring keys that only the targets file may set", "file", file, "keys", ignored)
	}
	l.rules = rules
	return nil
}

var errNoAnswer = &evidence.Problem{Summary: "The git remote or the workspace did not answer in time"}

// openSource finds the target's branch and Terraform root. It gives up after readLimit.
func (s *Server) openSource(ctx context.Context, t *target, options sources.Options) (*sources.Target, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.readLimit(t), errNoAnswer)
	defer cancel()
	type opened struct {
		source *sources.Target
		err    error
	}
	discard := func(late opened) {
		if late.source != nil {
			late.source.Close()
		}
	}
	found, err := engine.Guard(ctx, s.Clock, func() (found opened) {
		found.source, found.err = sources.OpenTarget(ctx, options)
		return found
	}, discard)
	if panicked, isPanic := errors.AsType[engine.PanicError](err); isPanic {
		return nil, s.logPanic(t, string(panicked))
	}
	if ctx.Err() != nil {
		discard(found)
		return nil, context.Cause(ctx)
	}
	return found.source, found.err
}

// publish posts the result, or the problem that prevented one. gatesLeft means that some gates could not be brought up
// to date.
func (sess *session) publish(ctx context.Context, result engine.Result) (gatesLeft bool, err error) {
	if sess.problem == nil {
		report, err := sess.verification.Publish(ctx, result)
		return report.LeftGatesWrong(), err
	}
	if sess.request.Gate == nil || sess.commit == "" {
		return false, nil
	}
	// The problem may be that git cannot be read, and the gates must close all the same.
	openBase := sess.request.Gate.OpenBase
	sess.request.Gate.OpenBase = func(ctx context.Context, branch string) (gate.Base, error) {
		if sess.isGuessed {
			return gate.UnreadableBase(sess.branch, sess.commit, sess.problem), nil
		}
		base, err := openBase(ctx, branch)
		if err != nil {
			return gate.UnreadableBase(sess.branch, sess.commit, err), nil
		}
		return base, nil
	}
	sess.request.Sources.Commit = sess.commit
	return false, engine.PublishProblem(ctx, sess.request, evidence.AsProblem(sess.problem))
}

// close releases the session. If nothing was published, it also stops the refresh of the gates that the read began.
func (sess *session) close() {
	if sess.verification != nil {
		sess.verification.Postpone()
		sess.verification.Close()
	}
	if sess.source != nil {
		sess.source.Close()
	}
}
