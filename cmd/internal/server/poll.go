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

// statePoll is what the polls of a target's state remember.
type statePoll struct {
	// site is kept until something that it was found by changes. vars are those that it was opened with.
	site *sources.Target
	vars env.Vars
	// activity is nil before the first poll.
	activity *string
}

func (p *statePoll) closeSite() {
	if p.site != nil {
		p.site.Close()
		p.site = nil
	}
}

// pollState has the target verified when a run or the state has moved. The first poll starts the first
// verification, so that no change can fall between the two.
func (s *Server) pollState(ctx context.Context, t *target) {
	p, activity := &t.polled, unreadable
	first := p.activity == nil
	defer func() {
		if first || *p.activity != activity {
			s.queue.Add(job{t, verifyTarget})
			if !first {
				p.closeSite() // the workspace may follow another branch now
			}
		}
		p.activity = &activity
	}()
	ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
	defer cancel()
	found, err := s.readActivity(ctx, t)
	if err != nil {
		p.closeSite()
		return // the verification says why
	}
	activity = found
}

func (s *Server) readActivity(ctx context.Context, t *target) (string, error) {
	p := &t.polled
	options, err := s.sourceOptions(ctx, t)
	if err != nil {
		return "", err
	}
	tip := t.lastPlace().tip
	if p.site != nil && (!maps.Equal(p.vars, options.Env) || tip != "" && tip != p.site.Tip) {
		p.closeSite()
	}
	if p.site == nil {
		p.vars = options.Env
		if p.site, err = s.openSite(ctx, t, options); err != nil {
			return "", err
		}
	}
	return p.site.Activity(ctx)
}

// repositoryPoll is what the polls of a target's repository remember.
type repositoryPoll struct {
	failed bool
	pinned string
	// gates holds what the gates were last decided by.
	gates string
	// record is the newest record of an apply of commit.
	commit, record string
}

// pollRepository has the target verified when its branch has moved, and its gates refreshed when a
// pull request, a label or the merge queue has changed.
func (s *Server) pollRepository(ctx context.Context, t *target) {
	p, at := &t.repository, t.lastPlace()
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
	if failed := err != nil; failed != p.failed {
		p.failed = failed
		s.queue.Add(job{t, verifyTarget})
	}
	if err != nil {
		return
	}
	if refs.Tip != at.tip || refs.Pinned != p.pinned {
		t.update(func() {
			// A verification that has begun meanwhile has seen the branch later than we have.
			if t.place.tip == at.tip {
				t.status.tip = refs.Tip
			}
		})
		if p.pinned != "" && refs.Pinned != p.pinned {
			s.noteLanding(t)
		}
		p.pinned = refs.Pinned
		s.queue.Add(job{t, verifyTarget})
	}
	if t.GitHubRepository == "" {
		return
	}
	// A record may have come since the commit was verified, and before it is first polled.
	record := s.pollRecord(ctx, t, at.commit)
	if record != "" && (record != p.record || at.commit != p.commit) {
		s.queue.Add(job{t, verifyTarget})
	}
	p.commit, p.record = at.commit, record
	decidedBy := t.gatedPulls.Swap(nil)
	pulls := s.openPulls(ctx, t, at.branch, since)
	gates := fmt.Sprint(refs.Tip, refs.Queue, pulls, record)
	outdated := gates != p.gates || decidedBy != nil && *decidedBy != pulls
	// A grace ends with no event.
	mayRunOut := at.rules.Policy.GateGrace > 0 && s.view(t).Verdict.Blocks()
	if outdated || mayRunOut {
		p.gates = gates
		s.queue.Add(job{t, refreshGates})
	}
}

// pollRecord describes a commit's newest record, with a conditional request. It is empty if there is none to be read.
func (s *Server) pollRecord(ctx context.Context, t *target, commit string) string {
	if commit == "" {
		return ""
	}
	poster := publish.Poster{Forge: s.hub.Client(t.GitHubRepository, s.network(t)), Name: t.Name}
	history, _ := poster.RecordHistory(ctx, commit) // a verification that is waiting for one reads it too
	return history.Current().Description
}

// pullLists holds the newest list of open pull requests for each repository and branch.
type pullLists struct{ byBranch sync.Map }

type pullList struct {
	mutex   sync.Mutex
	askedAt time.Time
	text    string
}

// openPulls describes what the gates depend on. Targets share a list that was asked for at since or later.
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
	slices.Sort(lines) // any comment changes their order
	return strings.Join(lines, "\n")
}
