package gate

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
)

// maxPushedCommits is the most commits of one push that are looked at.
const maxPushedCommits = 250

// ChangedTargets returns the names of the listed targets whose watched files a push changed. The push moved the branch from before to
// commit. If before is empty or is not found, the push is taken to be that one commit. An empty branch means the deployed branch.
func (g *Gate) ChangedTargets(ctx context.Context, branch, before, commit string) (map[string]bool, error) {
	r := g.newRefresh(branch, 0)
	defer r.closeBase()
	if err := r.openBase(ctx); err != nil {
		return nil, err
	}
	listed, err := g.readList(r.base, r.poster.Name)
	if err != nil {
		return nil, err
	}
	all, err := r.readTargets(ctx, listed, func(evidence.Paths) bool { return false })
	if err != nil {
		return nil, err
	}
	changed := map[string]bool{}
	for _, sha := range pushedCommits(ctx, r.base, before, commit) {
		for _, target := range all.targets {
			described, _, err := r.base.Describe(ctx, sha, target.deployment.Watched)
			if err != nil {
				return nil, err
			}
			if len(described.Watched) > 0 {
				changed[target.policy.Name] = true
			}
		}
	}
	return changed, nil
}

// pushedCommits follows first parents from commit back to before, which it leaves out.
func pushedCommits(ctx context.Context, base Base, before, commit string) []string {
	var pushed []string
	for sha := commit; before != "" && sha != "" && len(pushed) < maxPushedCommits; {
		_, parent, err := base.Describe(ctx, sha, nil)
		if err != nil {
			break
		}
		if pushed, sha = append(pushed, sha), parent; parent == before {
			return pushed
		}
	}
	return []string{commit}
}
