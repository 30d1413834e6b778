package gate

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// affectedCache remembers which pull requests are affected, that is, change a watched file. Finding that out means
// listing the pull request's files, which is slow. The cache is safe for concurrent use.
type affectedCache struct{ answers sync.Map }

// affectedKey holds everything that decides whether a pull request is affected.
type affectedKey struct{ head, base, watched string }

func keyOf(pull evidence.GatedPullRequest, watched evidence.Paths) affectedKey {
	return affectedKey{head: pull.Head, base: pull.Base, watched: strings.Join(watched, "\n")}
}

func (c *affectedCache) lookUp(pull evidence.GatedPullRequest, watched evidence.Paths) (affected, known bool) {
	answer, known := c.answers.Load(keyOf(pull, watched))
	return answer == true, known
}

// affects reports whether a pull request touches a watched file, or has too many files to tell.
func (c *affectedCache) affects(
	ctx context.Context, pulls forge.PullRequests, pull evidence.GatedPullRequest, watched evidence.Paths,
) (bool, error) {
	if affected, known := c.lookUp(pull, watched); known {
		return affected, nil
	}
	files, err := pulls.ChangedFiles(ctx, pull.Number)
	if err != nil {
		return false, err
	}
	affected := files.Truncated || slices.ContainsFunc(files.Paths, watched.Has)
	c.answers.Store(keyOf(pull, watched), affected)
	return affected, nil
}
