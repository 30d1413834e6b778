package server

import (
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
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	found, err := s.readActivity(ctx, t)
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
	if at.tip == "" {
		return // there is no repository, or the first verification has yet to find the branch
	}
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	since := *s.lastPollAt.Load()
	options, err := s.sourceOptions(ctx, t)
	options.Branch = at.branch
	var refs sources.Refs
	if err == nil {
		refs, err = s.shared.Refs(ctx, options, since)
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
	pulls := s.openPulls(ctx, t, at.branch, since)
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
	text    string
}

// openPulls returns a text that changes when the open pull requests against a branch, their heads or their labels do.
// Targets with the same repository and branch share one request, if it was made no earlier than since.
func (s *Server) openPulls(ctx context.Context, t *target, branch string, since time.Time) string {
	found, _ := s.pulls.byBranch.LoadOrStore(t.GitHubRepository+" "+branch, &pullList{})
	list := found.(*pullList)
	list.mutex.Lock()
	defer list.mutex.Unlock()
	if !list.askedAt.Before(since) {
		return list.text
	}
	list.askedAt, list.text = s.Clock.Now(), unreadable
	pulls, err := s.hub.Client(t.GitHubRepository, s.network(t)).OpenPullRequests(ctx, branch)
	if err == nil {
		list.text = describePulls(pulls)
	}
	return list.text
}

func describePulls(pulls []evidence.PullRequest) string {
	lines := make([]string, len(pulls))
	for i, pull := range pulls {
		lines[i] = fmt.Sprintf("%d %s %q", pull.Number, pull.Head, pull.Labels)
	}
	slices.Sort(lines) // GitHub lists them in an order that any new comment changes
	return strings.Join(lines, "\n")
}
