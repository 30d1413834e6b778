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
	"github.com/rollcall/rollcall/verify"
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
	// gitIsFailing means that git is known not to answer, so that it is not worth asking.
	gitIsFailing bool
	// isOutage means that problem is an overdue outage, and that nothing was read.
	isOutage bool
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
	s.completeSession(ctx, t, sess, options, err)
	return sess
}

// outageSession returns the session in which an overdue outage is posted. It contacts nothing but GitHub.
func (s *Server) outageSession(ctx context.Context, t *target, outage error) *session {
	sess := &session{location: t.lastLocation(), isOutage: true}
	options, _ := s.sourceOptions(ctx, t) // the outage is the problem to post
	s.completeSession(ctx, t, sess, options, outage)
	return sess
}

// completeSession builds the engine's request from the session's location. err is the session's problem, or nil.
func (s *Server) completeSession(ctx context.Context, t *target, sess *session, options sources.Options, err error) {
	if err != nil && sess.tip == "" {
		s.guessCommit(ctx, t, sess)
	}
	sess.gitIsFailing = s.troubleOf(t).gitIsFailing
	options.Branch, options.Dir = sess.branch, sess.dir
	options.VarFiles, options.Vars = sess.rules.Variables.Files, sess.rules.Variables.Assignments
	options.Commit = cmp.Or(t.Sources.Commit, sess.tip)
	if err != nil {
		options.Commit = sess.commit
	}
	sess.request = engine.Request{
		Sources: options, Policy: s.policyOf(ctx, t, sess.rules), Timeout: sess.rules.Timeout,
		OnPanic: func(text string) { t.log.Error("internal error", "error", text) },
	}
	if t.GitHubRepository != "" {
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
}

// policyOf returns the policy of a target's rules, with the credentials to redact. It hides values that would be posted in public.
func (s *Server) policyOf(ctx context.Context, t *target, rules Rules) verify.Policy {
	policy := rules.Policy
	policy.Tokens = s.tokens(t)
	policy.HideValues = policy.HideValues || (t.GitHubRepository != "" && !rules.ShowsValues && !s.isPrivate(ctx, t))
	return policy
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

// createVerification creates the engine's verification, which starts its timeout.
func (sess *session) createVerification() {
	if sess.problem == nil {
		sess.verification, sess.problem = engine.New(sess.request)
	}
}

// updateFrom updates the location and its rules from a target that has just been opened.
func (l *location) updateFrom(t *target, source *sources.Target) error {
	l.branch, l.dir, l.workspace, l.tip = source.Options.Branch, source.Options.Dir, source.Options.Workspace, source.Tip
	if t.Sources.Commit == "" {
		l.commit = source.Tip
	}
	return l.readRules(t, source)
}

// readRules reads the rules from the repository's configuration file. If that file is broken, the rules stay as they were.
func (l *location) readRules(t *target, source *sources.Target) error {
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
	sess.closeGatesWithoutGit()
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
