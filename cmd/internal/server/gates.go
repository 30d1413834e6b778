package server

import (
	"cmp"
	"context"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
)

// quotaReserve is how many requests of GitHub's hourly limit are kept for posting verdicts and closing gates.
const quotaReserve = 100

// newGate returns the gate of a target, for the location where the target was last found.
func (s *Server) newGate(t *target, options sources.Options, at location) *gate.Gate {
	settings := func(rules Rules) gate.Settings {
		rules.Policy.Tokens = s.tokens(t)
		return gate.Settings{
			Policy: rules.Policy, Branch: options.Branch, ConfigFile: t.ConfigFile, Paths: rules.GatePaths, Variables: rules.Variables,
		}
	}
	g := &gate.Gate{
		Forge: pullRecordingForge{Forge: s.hub.Client(t.GitHubRepository, options.Network), target: t},
		OpenBase: func(ctx context.Context, branch string) (gate.Base, error) {
			base := options
			base.Branch = cmp.Or(branch, options.Branch)
			return sources.OpenBaseBranch(ctx, base, at.workspaceSettings)
		},
		Configure: func(into *gate.Settings, file string, data []byte) error {
			rules, err := t.Configure(file, data)
			if err == nil {
				*into = settings(rules)
			}
			return err
		},
		Settings: settings(at.rules),
		Links:    reporters.Links{Server: github.WebAddress(options.Env), Repository: t.GitHubRepository},
		Clock:    options.Network.Clock,
		Retry:    options.Network.Retry(),
		Warn:     func(err error) { t.log.Warn(s.redactError(t, err)) },
	}
	if member := t.membership(); member != nil {
		member.share(g, options)
	}
	return g
}

// pullRecordingForge is a forge that records each list of open pull requests that the gates are decided by. The next
// poll compares that list with its own, because a label may be added and removed again between two polls.
type pullRecordingForge struct {
	forge.Forge
	target *target
}

func (f pullRecordingForge) OpenPullRequests(ctx context.Context, base string) ([]evidence.PullRequest, error) {
	pulls, err := f.Forge.OpenPullRequests(ctx, base)
	if err == nil {
		f.target.gatedPulls.Store(new(describePulls(pulls)))
	}
	return pulls, err
}

// postedStatus returns the status that a verification has left on a commit. A status that cannot be read counts as
// none.
func (s *Server) postedStatus(ctx context.Context, t *target, commit string) publish.Status {
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	poster := publish.Poster{Forge: s.hub.Client(t.GitHubRepository, s.network(t)), Name: t.statusName()}
	status, _ := poster.VerifyStatus(ctx, commit)
	return status
}

// isPrivate reports whether the target's repository is known to be private. It is called before each verification,
// since a repository can be made public at any time.
func (s *Server) isPrivate(ctx context.Context, t *target) bool {
	ctx, cancel := context.WithTimeout(ctx, s.network(t).WithDefaults().IdleTimeout)
	defer cancel()
	return s.hub.Client(t.GitHubRepository, s.network(t)).IsPrivate(ctx)
}

// refreshGates is the task that brings a target's gates up to date, and queues itself again if any are left wrong. It
// needs neither the workspace nor the cluster, so an override label works while those are down.
func (s *Server) refreshGates(ctx context.Context, t *target) {
	self := job{t, refreshGates}
	if t.GitHubRepository == "" || t.lastLocation().tip == "" {
		return
	}
	if s.troubleOf(t).gitIsFailing {
		s.queue.AddRateLimited(self) // waiting for git would only keep a slot from the targets that have an outage to post
		return
	}
	defer func() {
		if ctx.Err() != nil {
			s.queue.AddRateLimited(self)
		}
	}()
	t.writing.Lock()
	defer t.writing.Unlock()
	defer s.gateSlots.Take(ctx)()
	if ctx.Err() != nil {
		return // it may have no slot
	}
	at := t.lastLocation()
	refreshing, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	options, err := s.sourceOptions(refreshing, t)
	options.Branch, options.Dir = at.branch, at.dir
	var left evidence.GateRefresh
	if err == nil {
		gates := s.newGate(t, options, at)
		gates.Unposted = t.unposted
		left, err = gates.Refresh(refreshing, at.branch, quotaReserve)
	}
	if ctx.Err() != nil {
		return
	}
	s.noteWrite(t, &t.status.gateError, err)
	if err != nil || left.Unconfirmed || len(left.LeftOpen)+len(left.Outdated) > 0 {
		s.queue.AddRateLimited(self)
	} else {
		s.queue.Forget(self)
	}
}
