package gate

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// affectedCache remembers the files that pull requests change, since listing them is slow. A pull request is affected if it changes a
// watched file. The cache is safe for concurrent use.
type affectedCache struct{ files sync.Map }

// filesKey holds everything that decides which files a pull request changes.
type filesKey struct{ head, base string }

func (c *affectedCache) lookUp(pull evidence.GatedPullRequest, watches func(file string) bool) (affected, known bool) {
	listed, known := c.files.Load(filesKey{head: pull.Head, base: pull.Base})
	files, _ := listed.(forge.ChangedFiles)
	return files.Truncated || slices.ContainsFunc(files.Paths, watches), known
}

// affects reports whether a pull request touches a watched file, or has too many files to tell.
func (c *affectedCache) affects(
	ctx context.Context, pulls forge.PullRequests, pull evidence.GatedPullRequest, watches func(file string) bool,
) (bool, error) {
	if _, known := c.lookUp(pull, watches); !known {
		files, err := pulls.ChangedFiles(ctx, pull.Number)
		if err != nil {
			return false, err
		}
		c.files.Store(filesKey{head: pull.Head, base: pull.Base}, files)
	}
	affected, _ := c.lookUp(pull, watches)
	return affected, nil
}
