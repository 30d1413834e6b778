package gate

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// UnreadableBase returns a Base for a branch that cannot be read from git, at the tip where the branch was last seen.
// Its watched files are not known, so a refresh that uses it opens no gate. The refresh still closes the gates of pull
// requests that are known to be affected.
func UnreadableBase(name, tip string, cause error) Base {
	return unreadableBase{name: name, tip: tip, cause: cause}
}

type unreadableBase struct {
	name, tip string
	cause     error
}

func (b unreadableBase) Name() string                          { return b.name }
func (b unreadableBase) Tip() string                           { return b.tip }
func (b unreadableBase) Update(context.Context) error          { return nil }
func (b unreadableBase) QueueEntries() []forge.QueueEntry      { return nil }
func (b unreadableBase) Config(string) ([]byte, string, error) { return nil, "", b.cause }
func (b unreadableBase) InRepository(dir string) string        { return dir }
func (b unreadableBase) FromTop(path string) string            { return path }
func (b unreadableBase) Close()                                {}

func (b unreadableBase) ConfigAt(string, string) ([]byte, string, error) { return nil, "", b.cause }

func (b unreadableBase) Watched(context.Context, string, []string, evidence.Variables) (evidence.Paths, error) {
	return nil, fmt.Errorf("%w: %w", ErrNothingWatched, evidence.AsProblem(b.cause))
}

func (b unreadableBase) Describe(_ context.Context, sha string, _ evidence.Paths) (evidence.Commit, string, error) {
	return evidence.Commit{SHA: sha}, "", nil
}
