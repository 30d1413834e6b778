package sources

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// proposal identifies the commit that is being previewed.
type proposal struct {
	// head is the commit that the user asked about, and merged is the result of merging it into the branch.
	head, merged string
	// base is the branch without the commit. It is empty for a repository's first commit.
	base string
}

// isPreviewed reports whether the branch was read for a preview.
func (b *branch) isPreviewed() bool { return b.proposal.head != "" }

// locateProposal finds the commit to preview. It leaves b.Commit at the proposal's base, because the other stages read
// what is deployed without the commit.
func (b *branch) locateProposal(ctx context.Context, wanted commitSettings) error {
	conflicts, err := b.findProposal(ctx, wanted)
	b.proposed = []string{b.proposal.head, b.proposal.merged}
	if err == nil && len(conflicts) > 0 {
		err = b.checkConflicts(ctx, conflicts)
	}
	if err != nil || b.proposal.base == "" {
		return err
	}
	return b.setCommit(ctx, b.proposal.base)
}

// findProposal merges the commit to preview into the branch, and returns the files in which the two conflict.
func (b *branch) findProposal(ctx context.Context, wanted commitSettings) (conflicts []string, err error) {
	revision, err := b.revision(ctx, wanted)
	// Without the API, the remote's own ref says where an open pull request is.
	if head := b.repo.Refs("refs/pull/")[strconv.Itoa(wanted.pullRequest)+"/head"]; err != nil && head != "" {
		revision, err = head, nil
	}
	if err == nil {
		err = b.setCommit(ctx, revision)
	}
	if err != nil {
		return nil, err
	}
	if !b.repo.Has(b.Commit) {
		return nil, &evidence.Problem{Summary: fmt.Sprintf("Neither the remote nor the checkout has commit %s", evidence.Short(b.Commit))}
	}
	b.proposal = proposal{head: b.Commit, merged: b.ancestry.Landing, base: b.Tip}
	if b.OnBranch {
		b.proposal.base, err = b.repo.Parent(ctx, b.ancestry.Landing, b.Tip)
	} else {
		b.proposal.merged, conflicts, err = b.repo.Merge(ctx, b.Tip, b.proposal.head)
	}
	return conflicts, err
}

// checkConflicts returns a problem if any of the merge conflicts is in a watched file. Conflicts in other files do not
// affect the preview.
func (b *branch) checkConflicts(ctx context.Context, conflicts []string) error {
	config, err := b.configAt(ctx, b.Tip)
	if err != nil {
		return err
	}
	used := config.watched.Filter(conflicts)
	if len(used) > 0 {
		return &evidence.Problem{
			Summary: fmt.Sprintf("Commit %s conflicts with %s, so the result of merging it is not known",
				evidence.Short(b.proposal.head), b.Name),
			Detail: strings.Join(used, ", "),
			Hint:   "Merge " + b.Name + " into it, or rebase it.",
		}
	}
	return nil
}

// unaffectedRoot merges the wanted commit into the tip, or takes it as it landed if it is on the branch already. If that leaves alone
// every file that the root may use and every var file, it returns the root. Otherwise, and if it cannot tell, root is nil. The branch
// that it returns describes the merge.
func (b *BaseBranch) unaffectedRoot(
	ctx context.Context, wanted commitSettings, workspace workspace, variables evidence.Variables,
) (merged branch, root *configuration) {
	merged = branch{
		Branch:  evidence.Branch{Name: b.name, Tip: b.tip},
		history: &history{repoLocation: b.history.repoLocation, repo: b.history.repo},
	}
	conflicts, err := merged.findProposal(ctx, wanted)
	if err != nil || merged.proposal.base == "" {
		return merged, nil
	}
	changed, err := b.history.repo.Changed(merged.proposal.base, merged.proposal.merged)
	changed = slices.Concat(changed, conflicts)
	if err != nil || slices.ContainsFunc(changed, tfcompare.IsVarFile) {
		return merged, nil
	}
	// An edit to the root's own code needs no evaluation to be recognised.
	if slices.ContainsFunc(changed, func(file string) bool { return path.Dir(file) == b.history.dir && tfconfig.IsSource(file) }) {
		return merged, nil
	}
	root, err = b.rootAt(ctx, merged.proposal.base, b.history.dir, workspace, variables)
	mayBeUsed := func(file string) bool { return root.watched.Has(file) || root.possibleCharts.Has(file) }
	if err != nil || !root.isRoot(b.history.dir) || slices.ContainsFunc(changed, mayBeUsed) {
		return merged, nil
	}
	return merged, root
}
