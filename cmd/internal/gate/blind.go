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
func BlindBase(name, tip string, cause error) Base {
	return blindBase{name: name, tip: tip, cause: cause}
}

type blindBase struct {
	name, tip string
	cause     error
}

func (b blindBase) Name() string                          { return b.name }
func (b blindBase) Tip() string                           { return b.tip }
func (b blindBase) Update(context.Context) error          { return nil }
func (b blindBase) QueueEntries() []forge.QueueEntry      { return nil }
func (b blindBase) Config(string) ([]byte, string, error) { return nil, "", b.cause }
func (b blindBase) Close()                                {}

func (b blindBase) Watched(context.Context, []string, evidence.Variables) (evidence.Paths, error) {
	return nil, fmt.Errorf("%w: %w", ErrNothingWatched, evidence.AsProblem(b.cause))
}

func (b blindBase) Describe(_ context.Context, sha string, _ evidence.Paths) (evidence.Commit, string, error) {
	return evidence.Commit{SHA: sha}, "", nil
}
