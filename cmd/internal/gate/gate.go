// Package gate keeps pull requests from merging onto a deployment that is stale or broken, and publishes the
// verifications which that decision rests on.
//
// A gate is the commit status rollcall/gate on a pull request's head. It is open when the status is a success, and
// closed otherwise. A pull request is affected if it changes a watched file. verify.Gate holds the rules for the
// decision, and package publish holds the formats of statuses and comments. This package reads what the rules need, and
// decides what to write and in which order. There are four ways in:
//
//	Publisher.Begin and End   verify --github and serve: post a verification (publisher.go)
//	Decide and Enforce        rollcall gate: one pull request (decide.go)
//	Refresh and RefreshAfter  every pull request of a branch (refresh.go, branch_event.go)
//	Record                    rollcall record: post the result of an apply (record.go)
//
// All of them are built on the type refresh, so read refresh.go first. The package reads no environment variables and
// has no global state, so any number of gates can run in one process.
package gate

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

// Gate decides and posts the gates of one environment. It is safe for concurrent use if the functions in its fields
// are. Forge, OpenBase, Configure, Clock, Retry and Warn are required.
type Gate struct {
	Forge forge.Forge
	// OpenBase reads a branch from the git remote. An empty name means the deployed branch.
	OpenBase func(ctx context.Context, branch string) (Base, error)
	// Configure applies the base branch's configuration file to a copy of Settings.
	Configure ConfigureFunc
	Settings  Settings
	Links     reporters.Links
	Clock     clock.Clock
	Retry     httpx.Retry
	// DecisionTimeout limits how long the reads for one pull request's decision may take. 0 means no limit.
	DecisionTimeout time.Duration
	// Unposted is a verdict whose status the forge may have refused. Refresh uses it instead of that commit's status.
	Unposted *evidence.Verification
	// Targets, if set, returns the settings of each target that the base branch's configuration file lists. If it lists any, they all
	// share one gate, which has no name (targets.go).
	Targets func(data []byte) ([]Settings, error)
	// TopTargets, if set, is like Targets for the file at the top of the repository. A run for a single root that has no name writes
	// the same status as those targets do, so it has to decide by their rules.
	TopTargets func(data []byte) ([]Settings, error)
	// Group is set if Settings are those of such a target. The gates of all the targets of one process share it.
	Group *Group
	// Idle says whether that target has nothing to post unless it fails.
	Idle Idleness
	// Warn logs a problem that does not change the outcome.
	Warn func(error)
}

// Settings are the gate's rules.
type Settings struct {
	Policy verify.Policy
	// Branch is the deployed branch. When it is empty, every pull request's own base counts as deployed.
	Branch string
	// Dir is the Terraform root of a listed target. It is empty otherwise, since the base branch is then opened at the root.
	Dir string
	// Subject changes when a listed target is given another root, state or cluster, or other inputs.
	Subject string
	// ConfigFile is the configuration file's path. Empty means .rollcall.yaml in the Terraform root.
	ConfigFile string
	// Paths are extra files to watch, besides the files that the Terraform root uses.
	Paths []string
	// Variables are the Terraform variables from the configuration file. They may decide which files the root uses.
	Variables evidence.Variables
}

// ConfigureFunc applies the content of a configuration file to settings. The file's name is for errors.
type ConfigureFunc func(settings *Settings, file string, data []byte) error

// Base is a branch that pull requests merge into, as the git remote has it. *sources.BaseBranch implements it.
type Base interface {
	Name() string
	Tip() string
	// Update asks the remote again, so that Tip and QueueEntries are current.
	Update(ctx context.Context) error
	// QueueEntries lists the entries of the branch's merge queue.
	QueueEntries() []forge.QueueEntry
	// Config returns the branch's copy of a configuration file, and a name for it to use in errors.
	// An empty path means the Terraform root's file, which need not exist.
	Config(path string) (data []byte, file string, err error)
	// ConfigAt is like Config, for a commit of the branch. It returns the file's path in the repository.
	ConfigAt(commit, path string) (data []byte, file string, err error)
	// FromTop is the inverse of InRepository.
	FromTop(path string) string
	// InRepository returns a target's directory as a path within the repository.
	InRepository(dir string) string
	// Watched returns the files that the Terraform root in dir uses, followed by extra. An empty dir means the root that the branch
	// was opened at. If there is no root, the error matches evidence.ErrNoRoot.
	Watched(ctx context.Context, dir string, extra []string, variables evidence.Variables) (evidence.Paths, error)
	// Describe returns a commit of the branch with the watched files that it changed, and its first parent.
	Describe(ctx context.Context, sha string, watched evidence.Paths) (commit evidence.Commit, parent string, err error)
	Close()
}

// withRefresh adds to a report the gates that were left wrong.
func (g *Gate) withRefresh(report verify.Report, left evidence.GateRefresh) verify.Report {
	left.Tokens = g.Settings.Policy.Tokens
	return report.WithGateRefresh(left)
}

func (g *Gate) poster(policy verify.Policy) publish.Poster {
	var shared *publish.SharedComment
	if g.Group != nil {
		shared = &g.Group.Comment
	}
	return publish.Poster{
		Shared:     shared,
		Forge:      g.Forge,
		Name:       policy.Name,
		ReportOnly: policy.ReportOnly,
		RunURL:     g.Links.RunURL,
		Retry:      g.Retry,
		Warn:       g.Warn,
	}
}
