package git

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// Ping asks the remote to send a commit that one of its refs points to, and claims to have that commit already. So it shows that a
// fetch would be answered, and transfers no object. Call it after ReadRefs, on a Repo that is used for nothing else.
func (r *Repo) Ping(ctx context.Context, tip string) error {
	if !r.advertised.Capabilities.Supports(capability.Shallow) {
		return nil // such a remote would send the whole history
	}
	hash := plumbing.NewHash(tip)
	r.haves[hash], r.shallow[hash] = true, true
	if err := r.uploadPack(ctx, 1, []plumbing.Hash{hash}); err != nil {
		return r.explain(err)
	}
	return nil
}
