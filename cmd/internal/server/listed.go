package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
)

// Listing is what a repository's own configuration file lists under "targets".
type Listing struct {
	Targets []Target
	// Gate is gate.Gate.Targets for that repository.
	Gate func(data []byte) ([]gate.Settings, error)
}

// listPoll is what the task listTargets remembers between polls.
type listPoll struct {
	// tip is the commit whose list is in use.
	tip   string
	group *gate.Group
	// workersFor is the most targets that the list has had.
	workersFor int
}

// membership says how a target shares the gate and the comment of a repository's list.
type membership struct {
	// owner is the target of the targets file that stands for the list.
	owner   *target
	group   *gate.Group
	targets func(data []byte) ([]gate.Settings, error)
	// file is the path of the list. It is empty for the usual one, at the top of the repository.
	file    string
	isFirst bool
	// isPreviewed means that the previews of the list include this target.
	isPreviewed bool
}

func (t *target) membership() (member *membership) {
	t.update(func() { member = t.member })
	return member
}

// active returns the targets that are verified and shown: those of the targets file, or the listed ones that take their place.
func (s *Server) active() (targets []*target) {
	for _, t := range s.targets {
		t.update(func() {
			if t.listed == nil {
				targets = append(targets, t)
			}
			targets = append(targets, t.listed...)
		})
	}
	return targets
}

// pollList is the task that follows a repository's list. It starts the targets that have joined it, and stops those that have left.
func (s *Server) pollList(ctx context.Context, t *target) {
	changed := s.listTargets(ctx, t)
	if more := len(t.listed) - t.listPoll.workersFor; more > 0 {
		t.listPoll.workersFor += more
		s.addWorkers(more)
	}
	for _, each := range changed {
		s.queue.Add(job{each, pollState})
		s.queue.Add(job{each, pollRepository})
		if each.isPaused.Load() {
			s.queue.Add(job{each, verifyTarget})
		}
	}
}

// release frees what a task holds for a target that is paused.
func (s *Server) release(t *target, done task) {
	switch done {
	case pollRepository:
		s.dependOn(t, forBranch)
	case pollState:
		t.statePoll.closeSource()
		t.statePoll = statePoll{}
		s.dependOn(t, forState)
	case verifyTarget:
		t.stopWatching()
		s.dependOn(t, forCluster)
	default:
	}
}

// listTargets reads the list in a target's repository if the branch has moved, and returns the targets that it has started or paused.
// While the list cannot be read, the targets stay as they are, and each reports the problem itself.
func (s *Server) listTargets(ctx context.Context, t *target) (changed []*target) {
	if t.List == nil {
		return nil
	}
	listed := t.listed
	defer func() {
		// An interrupted read is repeated at once.
		if ctx.Err() == nil && t.isPaused.Swap(listed != nil) != (listed != nil) {
			changed = append(changed, t)
		}
	}()
	mayAskGitHub := t.listPoll.tip == "" && t.GitHubRepository != ""
	listing, tip, err := Listing{}, "", error(errNoAnswer)
	if !mayAskGitHub || !s.troubleOf(t).gitIsFailing {
		listing, tip, err = s.readListing(ctx, t)
	}
	if err != nil && mayAskGitHub {
		listing, tip, err = s.readListingFromGitHub(ctx, t)
	}
	if err != nil || tip == t.listPoll.tip {
		return nil
	}
	t.listPoll.tip, t.listPoll.group = tip, cmp.Or(t.listPoll.group, gate.NewGroup())
	listed = nil
	if len(listing.Targets) > 0 {
		listed = []*target{}
	}
	var members []*target
	for i, given := range listing.Targets {
		member, isNew := s.targetFor(t, given)
		member.update(func() {
			member.member = &membership{
				owner: t, group: t.listPoll.group, targets: listing.Gate, file: t.ConfigFile, isFirst: i == 0, isPreviewed: t.Preview,
			}
		})
		members = append(members, member)
		if member.ListedAs != "" {
			listed = append(listed, member)
		}
		if isNew {
			changed = append(changed, member)
		}
	}
	for _, old := range t.listed {
		if !slices.Contains(listed, old) {
			old.isPaused.Store(true)
			changed = append(changed, old)
		}
	}
	t.update(func() { t.listed, t.members = listed, members })
	return changed
}

// readListing returns the list at the tip of a target's branch. It returns only the tip if that is the one in use.
func (s *Server) readListing(ctx context.Context, t *target) (listing Listing, tip string, err error) {
	reading, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	options, err := s.sourceOptions(reading, t)
	if err != nil {
		return listing, "", err
	}
	refs, err := s.readRefs(ctx, use{t, forList}, options, *s.lastPollAt.Load())
	if err != nil || refs.Tip == t.listPoll.tip {
		return listing, refs.Tip, err
	}
	base, err := sources.OpenBaseBranch(reading, options, evidence.Workspace{})
	if err != nil {
		return listing, "", err
	}
	defer base.Close()
	data, _, err := base.Config(t.ConfigFile)
	if err == nil {
		listing, err = t.List(data, base.Name())
	}
	return listing, base.Tip(), err
}

// targetFor returns the target that verifies an item of a list. That is the operator's own target of the same name and repository, if
// there is one, since only the operator may say where its state and its cluster are.
func (s *Server) targetFor(parent *target, given Target) (found *target, isNew bool) {
	for _, own := range s.targets {
		if own != parent && own.Sources.Repo == given.Sources.Repo && strings.EqualFold(own.Name, given.ListedAs) {
			return own, false
		}
	}
	for _, known := range parent.listed {
		if known.Name == given.Name && known.Sources.Dir == given.Sources.Dir {
			return known, false
		}
	}
	found, _ = newTarget(given, s.Log) // the operator's settings, which are all that it reads, were checked at the start
	s.metrics.postErrors.WithLabelValues(found.Name)
	return found, true
}

// share makes a target's gate the one gate of its list. That gate is the same for every target, so it is opened without the target's
// own root, workspace and variables.
func (m *membership) share(g *gate.Gate, options sources.Options) {
	g.Group, g.Targets = m.group, m.targets
	g.Settings.Dir, g.Settings.ConfigFile = options.Dir, m.file
	options.Dir, options.VarFiles, options.Vars = "", nil, nil
	g.OpenBase = func(ctx context.Context, branch string) (gate.Base, error) {
		base := options
		base.Branch = cmp.Or(branch, options.Branch)
		return sources.OpenBaseBranch(ctx, base, evidence.Workspace{})
	}
}

// idleness says whether a listed target has nothing to post for its commit unless it fails.
func (s *Server) idleness(ctx context.Context, t *target, g gate.Gate, at location) gate.Idleness {
	if g.Group == nil {
		return gate.Busy
	}
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	all := g.Targets
	g.Targets = func(data []byte) ([]gate.Settings, error) {
		listed, err := all(data)
		return slices.DeleteFunc(listed, func(other gate.Settings) bool { return other.Policy.Name != t.statusName() }), err
	}
	idle, _ := g.IdleTargets(ctx, at.branch, at.commit, false) // a target that is not known to be idle posts as usual
	return idle[t.statusName()]
}
