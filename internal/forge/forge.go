// Package forge defines what rollcall needs from a forge, which is a service such as GitHub that hosts a repository and
// its pull requests. Start with the interface Forge, which package github implements. Job describes the CI job that
// rollcall runs in.
package forge

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Forge gives access to one repository on a forge. It is safe for concurrent use. Each error wraps an *evidence.Problem
// that says what failed.
//
// A write never waits for a rate limit, because the status or comment may be out of date when the wait is over. It
// fails with a LimitError instead, so that the caller can wait and then decide again what to write.
type Forge interface {
	PullRequests
	Statuses
	Comments

	// HasQuota reports whether the rate limit still allows more than reserve requests.
	HasQuota(reserve int) bool
	// SpareWrite checks whether the rate limit has room for a write that is not urgent. It returns a LimitError if the
	// remaining writes should be saved for urgent ones, such as closing a gate.
	SpareWrite() error
}

// PullRequests reads pull requests.
type PullRequests interface {
	// PullRequest returns the pull request with the given number.
	PullRequest(ctx context.Context, number int) (*evidence.PullRequest, error)
	// PullRequestOf returns the merged pull request that brought a commit onto a branch. If there is none, it returns
	// an open pull request that contains the commit, or nil. An empty branch matches any branch. For a few seconds
	// after a merge, the result may still be nil.
	PullRequestOf(ctx context.Context, commit, branch string) (*evidence.PullRequest, error)
	// OpenPullRequests lists the open pull requests that would be merged into a branch, most recently updated first.
	OpenPullRequests(ctx context.Context, branch string) ([]evidence.PullRequest, error)
	// ChangedFiles lists the files that a pull request touches.
	ChangedFiles(ctx context.Context, number int) (ChangedFiles, error)
}

// Statuses reads and writes commit statuses.
type Statuses interface {
	// Statuses returns, for each commit, the newest status in each context. It makes one request, so it may cover only
	// the first few commits, but always at least one. Contexts are not case-sensitive.
	Statuses(ctx context.Context, commits []string) ([][]Status, error)
	// StatusHistory returns all of a commit's statuses in a context, newest first. Each CreatedAt is converted to the
	// local clock, and is never earlier than the true time.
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
	// DeleteComment removes one of a pull request's comments. It is not an error if the comment is already gone.
	DeleteComment(ctx context.Context, number int, id int64) error
	// Login returns the name of the account that rollcall posts as. Some credentials are not allowed to ask for it, so
	// the caller names a commit and a context in which rollcall has posted a status. That status shows the account.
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
	// Foreign means that another account posted the status. It is only ever set when rollcall runs as a GitHub App.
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
