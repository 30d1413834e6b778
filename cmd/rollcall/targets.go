package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/cmd/internal/slots"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources"
)

// targetList holds the targets that a repository's .rollcall.yaml lists, or the one that --name picks. This file sets up what they
// share, and targets_commands.go runs each command for them.
type targetList struct {
	// top has the flags, the variables and the keys at the top of the file. It says how the result is written.
	top     *settings
	targets []*settings
	// isPicked means that --name has picked the one target.
	isPicked bool
	// branch is the branch that the file was read from, or nil if it was read from disk.
	branch *sources.BaseBranch
	// gateRules are the flags with which the gate reads the base branch's copy of the file.
	gateRules config.Settings

	// The fields below are set by open.
	batch *sources.Batch
	slots slots.Slots
	// answers is nil if GitHub cannot be reached. gate is nil unless the result is to be posted.
	answers *forge.Recent
	gate    *gate.Gate
	idle    map[string]gate.Idleness
	// changed holds the names of the targets that the job's push changed. It is nil unless that was asked and found out.
	changed map[string]bool
	// states holds the target that has each state, by the state's address.
	states map[string]*settings
}

// listedTargets returns the targets that the configuration file lists, and adds the keys at the top of that file to s. It returns nil,
// and leaves s as it is, if there is no such list or if the flags name a root of their own. branch may be nil.
func (s *settings) listedTargets(branch *sources.BaseBranch) (list *targetList, err error) {
	if s.NamesOneRoot() {
		return list, nil
	}
	file, found, err := s.readConfig(s.Sources.Dir, branch)
	if !found || !config.ListsTargets(file.data) {
		return list, err
	}
	all, err := s.Targets(file.name, file.data, file.origin)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errConfig, err)
	}
	if all, err = config.Pick(all, s.Policy.Name); err != nil {
		return nil, err
	}
	list = &targetList{top: s, isPicked: s.Policy.Name != "", branch: branch, gateRules: config.Defaults(config.Gate)}
	list.gateRules.ConfigFile, list.gateRules.Policy.ReportOnly = s.ConfigFile, s.Policy.ReportOnly
	for _, target := range all {
		list.targets = append(list.targets, &settings{target})
	}
	if list.isPicked {
		s.Policy.Name = all[0].Policy.Name
	}
	s.Settings, err = withFile(s.Settings, file.name, file.data, file.origin)
	return list, err
}

// keepDeployedFrom leaves out the targets that are deployed from another branch than the one that the job is about. That branch may be
// empty, if it is not known. If no target would be left, all are kept and judged as a single root is, since checking nothing is no pass.
func (l *targetList) keepDeployedFrom(branch string) {
	kept := slices.DeleteFunc(slices.Clone(l.targets), func(t *settings) bool { return cmp.Or(t.Sources.Branch, branch) != branch })
	if branch != "" && len(kept) > 0 {
		l.targets = kept
	}
}

// eventBranch returns the branch of the job's commit if that is the commit of its event, and the event names a branch. Otherwise it
// returns "".
func (l *targetList) eventBranch(event forge.Event) string {
	isEventsCommit := l.top.Sources.PullRequest == 0 && cmp.Or(l.top.Sources.Commit, event.Commit) == event.Commit
	if branch, isBranch := strings.CutPrefix(event.Ref, "refs/heads/"); isBranch && isEventsCommit {
		return branch
	}
	return ""
}

const (
	// readsAtOnce is how many targets are read at the same time, apart from those that wait for a slow server.
	readsAtOnce = 4
	// answerAge is how long the targets share one of GitHub's answers.
	answerAge = 2 * time.Second
)

// open sets up what the targets share. Call close when done.
func (l *targetList) open(ctx context.Context, c *console, options sources.Options) error {
	top := l.top
	l.slots, l.states = slots.New(readsAtOnce, len(l.targets)), map[string]*settings{}
	if client, err := github.New(c.vars, top.Sources.Network); err == nil {
		l.answers = forge.NewRecent(client, top.Sources.Network.Clock, answerAge)
		options.Forge = func() (forge.Forge, error) { return l.answers, nil }
	}
	if top.GitHub && top.Sources.Preview == nil {
		var err error
		// Each target has its own Terraform variables.
		top.Sources.VarFiles, top.Sources.Vars = nil, nil
		if l.gate, err = top.newGate(c); err != nil {
			return fmt.Errorf("--github: %w", err)
		}
		l.gateRules.Policy.Tokens = top.Policy.Tokens
		l.gate.Forge, l.gate.Group, l.gate.Targets = l.answers.Fresh(), gate.NewGroup(), gateTargets(l.gateRules, "")
		l.gate.Group.Comment.OtherJobs = l.isPicked
		l.findIdle(ctx, options)
	}
	l.batch = sources.OpenBatch(ctx, options)
	for _, target := range l.targets {
		target.Sources.Batch, target.Sources.Forge = l.batch, options.Forge
		target.GitHub, target.Sources.NeedsCommit = top.GitHub, true
	}
	return nil
}

func (l *targetList) close() { l.batch.Close() }

// findIdle asks which targets have nothing to post for this job's commit, and which its push changed. If that cannot be found out, none
// counts as idle.
func (l *targetList) findIdle(ctx context.Context, options sources.Options) {
	applies := l.top.Sources.ApplyResult != "" || cmp.Or(l.top.JobStatus, "success") != "success"
	// A job that names a target and says how its apply ended has applied that target, whatever has changed.
	if l.isPicked && applies {
		return
	}
	commit, err := sources.FindCommit(ctx, options)
	if err != nil {
		return
	}
	event, before := options.Job.Event, ""
	branch := cmp.Or(l.targets[0].Sources.Branch, l.eventBranch(event))
	l.idle, _ = l.gate.IdleTargets(ctx, branch, commit, applies)
	if event.After == commit {
		before = event.Before
	}
	if l.top.Sources.ApplyResult != "" {
		l.changed, _ = l.gate.ChangedTargets(ctx, branch, before, commit)
	}
}

// isApplied reports whether --apply-result is about a target. Without --name, nothing says whether the job applies every root or only
// those that changed. Either way it applies those that its push changed, so the result counts for those alone. Otherwise a success
// for one root would clear the failed apply of another.
func (l *targetList) isApplied(target *settings) bool {
	switch result := l.top.Sources.ApplyResult; {
	case l.isPicked || l.gate == nil:
		return true
	case l.changed == nil:
		return result == evidence.ApplyFailed || result == evidence.ApplyCancelled
	}
	return l.changed[target.Policy.Name]
}

// gateOf returns the gate through which a target posts.
func (l *targetList) gateOf(target *settings) *gate.Gate {
	own := *l.gate
	own.Settings, own.Idle = gateSettings(target.Settings), l.idle[target.Policy.Name]
	own.Settings.Dir, own.Settings.Policy.Tokens = target.Sources.Dir, l.top.Policy.Tokens
	return &own
}

// sharingAnswers returns a copy of a target's gate, which may be nil, that shares GitHub's recent answers with the other targets. Every
// target searches the same commits for the receipt of its last notification.
func (l *targetList) sharingAnswers(g *gate.Gate) *gate.Gate {
	if g == nil {
		return nil
	}
	sharing := *g
	sharing.Forge = l.answers
	return &sharing
}

// request returns the engine's request for a target. Even with an error it has what it takes to report and post that error.
func (l *targetList) request(ctx context.Context, c *console, target *settings) (engine.Request, error) {
	if !l.isApplied(target) {
		target.Sources.ApplyResult = ""
	}
	if l.idle[target.Policy.Name] != gate.Busy {
		// This job had nothing to apply for the target, so a step that failed says nothing about it.
		target.JobStatus = ""
	}
	if files := target.Sources.RootFiles; files != nil {
		target.Sources.RootFiles = files.In(l.branch.InRepository(target.Sources.Dir))
	}
	request, err := target.request(ctx, c)
	if err != nil {
		request = engine.Request{Sources: target.sourceOptions(c), Policy: target.Policy}
	}
	request.Slots = &l.slots
	if l.answers != nil && !target.Sources.Untrusted {
		request.Statuses = l.answers
	}
	if l.gate != nil {
		request.Gate = l.gateOf(target)
	}
	if err == nil && !l.hasDirectory(target) {
		err = fmt.Errorf("there is no directory %s", target.Sources.Dir)
	}
	return request, err
}

func (l *targetList) hasDirectory(target *settings) bool {
	if l.branch != nil {
		return l.branch.IsDirectory(target.Sources.Dir)
	}
	info, err := os.Stat(target.Sources.Dir)
	return err == nil && info.IsDir()
}

// start creates a target's verification. It refuses a target whose state is that of an earlier one, since only one of the two roots can
// be what was applied.
func (l *targetList) start(target *settings, request engine.Request) (*engine.Verification, error) {
	verification, err := engine.New(request)
	if err != nil || verification.StateAddress() == "" {
		return verification, err
	}
	key := fmt.Sprint(verification.StateAddress(), target.Sources.Releases)
	if other := l.states[key]; other != nil {
		verification.Close()
		return nil, fmt.Errorf("it has the same state as %s on line %d, %s", other.Policy.Name, other.Listing.Line, verification.StateAddress())
	}
	l.states[key] = target
	return verification, nil
}

// unusable returns the problem of a target that cannot be started, with its line.
func unusable(target *settings, cause error) *evidence.Problem {
	problem := &evidence.Problem{
		Summary: "The target " + target.Policy.Name + " cannot be used",
		Detail:  target.Listing.Errorf("%w", cause).Error(),
	}
	if known, ok := errors.AsType[*evidence.Problem](cause); ok {
		problem.Hint = known.Hint
	}
	return problem
}
