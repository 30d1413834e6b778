package sources

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// maxRefs limits how many branches or tags are searched for a commit.
const maxRefs = 200

// findElsewhere explains a commit that is not on the deployed branch. It looks for the commit's pull request, for tags
// and other branches that contain the commit, and for signs that a force push removed it.
func (b *branch) findElsewhere(ctx context.Context, wanted commitSettings, tagPattern string) error {
	event := wanted.job.Event
	if host, unavailable := wanted.forge(); unavailable == nil && b.PullRequest == nil {
		pull, err := host.PullRequestOf(ctx, b.Commit, b.Name)
		if err != nil {
			return err
		}
		b.PullRequest = pull
	}
	// A squash or a rebase puts the change on the branch as a different commit, so verify that commit instead.
	pull := b.PullRequest
	if pull != nil && pull.Commit != "" && pull.Base == b.Name {
		if err := b.setCommit(ctx, pull.Commit); err != nil || b.OnBranch {
			return err
		}
		b.WasThere = "Pull request #" + strconv.Itoa(pull.Number) + " was merged as this commit."
	}
	if event.Ref == "refs/heads/"+b.Name && event.After == b.Commit {
		b.WasThere = "This run was started by pushing it there."
	}
	if !b.repo.Has(b.Commit) {
		return nil
	}
	if err := b.findTag(ctx, tagPattern); err != nil || b.Tag != "" {
		return err
	}
	tracking := b.checkout.Ref("refs/remotes/" + b.remote + "/" + b.Name)
	if tracking != "" && b.repo.Has(tracking) {
		if was, err := b.repo.Contains(ctx, tracking, b.Commit, b.Tip); err == nil && was.Contains {
			b.WasThere = "This checkout's " + b.remote + "/" + b.Name + " still has it."
		}
	}
	b.Local = b.checkout != nil
	var err error
	b.Elsewhere, err = b.refsWith(ctx, b.Commit, b.repo.Refs("refs/heads/"))
	if b.PullRequest == nil {
		b.PullRequest = b.pullRequestFromRefs()
	}
	return err
}

// refsWith returns the names of the refs that point at a commit or, if none does, of the refs that contain it.
func (h *history) refsWith(ctx context.Context, commit string, refs map[string]string) ([]string, error) {
	names := slices.Sorted(maps.Keys(refs))
	at := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return refs[name] != commit })
	if len(at) > 0 {
		return at, nil
	}
	names = names[max(len(names)-maxRefs, 0):]
	var tips, found []string
	for _, name := range names {
		tips = append(tips, refs[name])
	}
	if err := h.repo.Fetch(ctx, tips...); err != nil {
		return nil, err
	}
	for _, name := range names {
		ancestry, err := h.repo.Contains(ctx, refs[name], commit, refs[name])
		if err != nil {
			return nil, err
		}
		if ancestry.Contains {
			found = append(found, name)
		}
	}
	return found, nil
}

// pullRequestFromRefs finds the commit's pull request using only git. It can tell whether the pull request is open,
// because GitHub keeps refs/pull/N/merge only until it closes.
func (b *branch) pullRequestFromRefs() *evidence.PullRequest {
	pulls, heads := b.repo.Refs("refs/pull/"), b.repo.Refs("refs/heads/")
	for _, name := range slices.Sorted(maps.Keys(pulls)) {
		text, isHead := strings.CutSuffix(name, "/head")
		number, err := strconv.Atoi(text)
		has := pulls[name] == b.Commit || slices.ContainsFunc(b.Elsewhere, func(branch string) bool { return heads[branch] == pulls[name] })
		if isHead && err == nil && has {
			return &evidence.PullRequest{Number: number, Open: pulls[text+"/merge"] != ""}
		}
	}
	return nil
}

// findTag looks for a tag that contains the commit and matches the workspace's pattern for tags that start runs.
func (b *branch) findTag(ctx context.Context, expression string) error {
	if expression == "" || b.Tag != "" {
		return nil
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return &evidence.Problem{Summary: "rollcall cannot parse the workspace's tag pattern", Detail: err.Error()}
	}
	tags := b.repo.Refs("refs/tags/")
	maps.DeleteFunc(tags, func(name, _ string) bool { return !pattern.MatchString(name) })
	found, err := b.refsWith(ctx, b.Commit, tags)
	if len(found) > 0 {
		b.Tag = found[0]
	}
	return err
}
