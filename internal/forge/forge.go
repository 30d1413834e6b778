// Package forge describes what rollcall needs from the service that hosts a repository's pull
// requests. Package github implements it.
package forge

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Forge is one repository on a code host. It is safe for concurrent use. Each error wraps an
// *evidence.Problem that says what failed.
//
// A write never waits for a rate limit, since what it says may not be true afterwards. It fails with
// a LimitError, and the caller waits and decides again.
type Forge interface {
	PullRequests
	Statuses
	Comments

	// HasQuota reports whether more than reserve requests are left of the rate limit.
	HasQuota(reserve int) bool
	// SpareWrite returns a LimitError unless a write now would leave room for more urgent ones.
	SpareWrite() error
}

// PullRequests reads pull requests.
type PullRequests interface {
	// PullRequest returns the pull request with the given number.
	PullRequest(ctx context.Context, number int) (*evidence.PullRequest, error)
	// PullRequestOf returns the merged pull request that brought a commit to a branch, else an open
	// one that has the commit, else nil. An empty branch matches any. For a few seconds after a
	// merge the answer may still be nil.
	PullRequestOf(ctx context.Context, commit, branch string) (*evidence.PullRequest, error)
	// OpenPullRequests lists the open pull requests that land on a branch, most recently updated first.
	OpenPullRequests(ctx context.Context, branch string) ([]evidence.PullRequest, error)
	// ChangedFiles lists the files that a pull request touches.
	ChangedFiles(ctx context.Context, number int) (ChangedFiles, error)
}

// Statuses reads and writes commit statuses.
type Statuses interface {
	// Statuses returns the newest status in each context, for as many of the first commits as one request can
	// read. That is at least one. Contexts ignore case.
	Statuses(ctx context.Context, commits []string) ([][]Status, error)
	// StatusHistory returns all of a commit's statuses in a context, newest first. Each CreatedAt is by
	// our own clock, and no earlier than the true time.
	StatusHistory(ctx context.Context, commit, statusContext string) ([]Status, error)
	// CreateStatus adds a status to a commit.
	CreateStatus(ctx context.Context, commit string, status Status) error
}

// Comments reads and writes the comments on pull requests.
type Comments interface {
	// Comments lists a pull request's comments, oldest first.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// CreateComment adds a comment to a pull request.
	CreateComment(ctx context.Context, number int, body string) error
	// UpdateComment replaces the body of one of a pull request's comments.
	UpdateComment(ctx context.Context, number int, id int64, body string) error
	// DeleteComment removes one of a pull request's comments, unless it is gone already.
	DeleteComment(ctx context.Context, number int, id int64) error
	// Login returns the account that we post as. Not every credential may ask that directly, so the
	// caller names a commit and a context in which we have posted a status.
	Login(ctx context.Context, commit, statusContext string) (string, error)
}

// State is the state of a commit status.
type State string

// The states. Only StateSuccess lets a pull request merge.
const (
	StatePending State = "pending"
	StateSuccess State = "success"
	StateFailure State = "failure"
	StateError   State = "error"
)

// Status is a commit status.
type Status struct {
	Context     string
	State       State
	Description string
	URL         string
	// CreatedAt is set by the forge.
	CreatedAt time.Time
	// Foreign means that we post as an App, and that another account posted this.
	Foreign bool
}

// Comment is a comment on a pull request.
type Comment struct {
	ID     int64
	Author string
	Body   string
}

// ChangedFiles is the files that a pull request touches.
type ChangedFiles struct {
	// Paths holds both the old and the new name of a renamed file.
	Paths []string
	// Truncated means that there may be more files than the forge will list.
	Truncated bool
}
