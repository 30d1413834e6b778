package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
)

// unreadable marks a source whose poll failed. The first failure counts as a change; repeats do not.
const unreadable = "unreadable"

// statePoll is what pollState remembers of a target between polls.
type statePoll struct {
	// source is the opened target. It is reused until the variables, the branch or the state change. vars are the
	// variables that it was opened with.
	source *sources.Target
	vars   env.Vars
	// activity is the last text from readActivity, or nil before the first poll.
	activity *string
	// probes are those of the state, as it was last found.
	probes []sources.Probe
}

func (p *statePoll) closeSource() {
	if p.source != nil {
		p.source.Close()
		p.source = nil
	}
}

// pollState queues a verification of the target when its state or its Terraform run has changed. The first poll also
// starts the first verification, so that no change can slip in between the two.
func (s *Server) pollState(ctx context.Context, t *target) {
	p, activity := &t.statePoll, unreadable
	first := p.activity == nil
	defer func() {
		if first || *p.activity != activity {
			s.queue.Add(job{t, verifyTarget})
			if !first {
				p.closeSource() // the workspace may follow another branch now
			}
		}
		p.activity = &activity
	}()
	reading, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	if first {
		// The first verification may have to wait for a slot, and a pass from before the start must not last that long.
		options, _ := s.sourceOptions(reading, t) // readActivity meets any error again
		s.dependOn(t, forCluster, sources.DefaultClusterProbes(options)...)
	}
	askedAt, hadProbes := s.Clock.Now(), len(p.probes) > 0
	answered := s.expectAnswer(ctx, s.dependOn(t, forState, p.probes...), askedAt)
	found, err := s.readActivity(reading, t)
	// Where the state is kept is not known if git could not be read.
	if p.source != nil && (err == nil || len(p.source.StateProbes()) > 0) {
		p.probes = p.source.StateProbes()
		needed := s.dependOn(t, forState, p.probes...)
		if !hadProbes {
			answered = s.expectAnswer(ctx, needed, askedAt)
		}
		answered(err)
	}
	if err != nil {
		p.closeSource()
		return // the verification that this triggers reports the error
	}
	activity = found
}

// readActivity returns a text that changes whenever the target's state or run does.
func (s *Server) readActivity(ctx context.Context, t *target) (string, error) {
	p := &t.statePoll
	options, err := s.sourceOptions(ctx, t)
	if err != nil {
		return "", err
	}
	tip := t.lastLocation().tip
	if p.source != nil && (!maps.Equal(p.vars, options.Env) || (tip != "" && tip != p.source.Tip)) {
		p.closeSource()
	}
	if p.source == nil {
		p.vars = options.Env
		if p.source, err = s.openSource(ctx, t, options); err != nil {
			return "", err
		}
	}
	return p.source.Activity(ctx)
}

// repositoryPoll is what pollRepository remembers of a target between polls.
type repositoryPoll struct {
	failed bool
	// pinned is where the target's "commit" key last pointed, if that key names a tag or a branch.
	pinned string
	// gates describes the branch, the merge queue, the pull requests and the record as they were when a refresh of the
	// gates was last queued.
	gates string
	// record is the newest record of an apply of commit.
	commit, record string
}

// pollRepository queues a verification of the target when its branch has moved or an apply has been recorded. It queues
// a refresh of the gates when a pull request, a label or the merge queue has changed too.
func (s *Server) pollRepository(ctx context.Context, t *target) {
	p, at := &t.repositoryPoll, t.lastLocation()
	if t.Sources.Repo == "" {
		return
	}
	interruptible := ctx
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	since := *s.lastPollAt.Load()
	options, err := s.sourceOptions(ctx, t)
	options.Branch = cmp.Or(at.branch, options.Branch)
	var refs sources.Refs
	if err == nil {
		refs, err = s.readRefs(interruptible, use{t, forBranch}, options, since)
	}
	// Until the first verification has found the branch, a poll only shows whether git answers.
	if at.tip == "" || interruptible.Err() != nil {
		return
	}
	failed := err != nil
	if failed != p.failed {
		p.failed = failed
		s.queue.Add(job{t, verifyTarget})
	}
	if err != nil {
		return
	}
	if refs.Tip != at.tip || refs.Pinned != p.pinned {
		t.update(func() {
			// If a verification has begun in the meantime, its tip is newer than the one that this poll read.
			if t.location.tip == at.tip {
				t.status.tip = refs.Tip
			}
		})
		if p.pinned != "" && refs.Pinned != p.pinned {
			s.noteNewCommit(t)
		}
		p.pinned = refs.Pinned
		s.queue.Add(job{t, verifyTarget})
	}
	if t.GitHubRepository == "" {
		return
	}
	// The first record that a poll sees for a commit also triggers a verification, because the record may have been
	// posted after the commit was verified.
	record := s.pollRecord(ctx, t, at.commit)
	if record != "" && (record != p.record || at.commit != p.commit) {
		s.queue.Add(job{t, verifyTarget})
	}
	p.commit, p.record = at.commit, record
	decidedBy := t.gatedPulls.Swap(nil)
	pulls := unreadable
	if open, err := s.openPulls(ctx, t, at.branch, since); err == nil {
		pulls = describePulls(open)
	}
	gates := fmt.Sprint(refs.Tip, refs.Queue, pulls, record)
	// Targets that share a gate see the same changes, so only the first of them acts on those.
	if member := t.membership(); member != nil && !member.isFirst {
		gates = record
	}
	outdated := gates != p.gates || (decidedBy != nil && *decidedBy != pulls)
	// No event announces the end of a grace period, so keep refreshing the gates while one may be running.
	mayRunOut := at.rules.Policy.GateGrace > 0 && s.view(t).Verdict.Blocks()
	if outdated || mayRunOut {
		p.gates = gates
		s.queue.Add(job{t, refreshGates})
	}
}

// readRefs polls git, and notes whether it answered. It gives up after readLimit.
func (s *Server) readRefs(ctx context.Context, by use, options sources.Options, since time.Time) (sources.Refs, error) {
	answered := s.expectAnswer(ctx, s.dependOn(by.target, by.role, sources.GitProbe(options)), s.Clock.Now())
	reading, cancel := context.WithTimeout(ctx, s.readLimit(by.target))
	defer cancel()
	refs, err := s.shared.Refs(reading, options, since)
	answered(err)
	return refs, err
}

// pollRecord returns the description of the newest record of a commit's apply, using a conditional request. It returns
// "" if there is no record, or if it cannot be read.
func (s *Server) pollRecord(ctx context.Context, t *target, commit string) string {
	if commit == "" {
		return ""
	}
	poster := publish.Poster{Forge: s.hub.Client(t.GitHubRepository, s.network(t)), Name: t.statusName()}
	history, _ := poster.RecordHistory(ctx, commit) // a verification that waits for a record reads it too, and reports any error
	return history.Current().Description
}

// pullLists holds the newest list of open pull requests for each repository and branch.
type pullLists struct{ byBranch sync.Map }

type pullList struct {
	mutex   sync.Mutex
	askedAt time.Time
	pulls   []evidence.PullRequest
	err     error
}

// openPulls returns the open pull requests against a branch, which the caller must not modify. Targets with the same repository and
// branch share one request, if it was made no earlier than since.
func (s *Server) openPulls(ctx context.Context, t *target, branch string, since time.Time) ([]evidence.PullRequest, error) {
	found, _ := s.pulls.byBranch.LoadOrStore(t.GitHubRepository+" "+branch, &pullList{})
	list := found.(*pullList)
	list.mutex.Lock()
	defer list.mutex.Unlock()
	if list.askedAt.Before(since) {
		list.askedAt = s.Clock.Now()
		list.pulls, list.err = s.hub.Client(t.GitHubRepository, s.network(t)).OpenPullRequests(ctx, branch)
	}
	return list.pulls, list.err
}

// describePulls returns a text that changes when the pull requests, their heads or their labels do.
func describePulls(pulls []evidence.PullRequest) string {
	lines := make([]string, len(pulls))
	for i, pull := range pulls {
		lines[i] = fmt.Sprintf("%d %s %q", pull.Number, pull.Head, pull.Labels)
	}
	slices.Sort(lines) // GitHub lists them in an order that any new comment changes
	return strings.Join(lines, "\n")
}
