package sources

import (
	"context"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
)

// maxRefs bounds the branches or tags that are searched for a commit.
const maxRefs = 200

// whereabouts finds where a commit is, given that the branch does not have it.
func (g *Gatherer) whereabouts(ctx context.Context, b *evidence.Branch) error {
	h := g.history
	if api, err := github.New(env.Parse(os.Environ()), g.options.Network); err == nil && b.PullRequest == nil {
		pull, err := api.PullRequestOf(ctx, b.Commit, b.Name)
		if err != nil {
			return err
		}
		b.PullRequest = pull
	}
	// A squash or a rebase lands the change as another commit.
	if pull := b.PullRequest; pull != nil && pull.Commit != "" && pull.Base == b.Name {
		if err := g.follow(ctx, b, pull.Commit); err != nil || b.OnBranch {
			return err
		}
		b.WasThere = "Pull request #" + strconv.Itoa(pull.Number) + " was merged as this commit."
	}
	if happened := github.ReadEvent(env.Parse(os.Environ())); happened.Ref == "refs/heads/"+b.Name && happened.After == b.Commit {
		b.WasThere = "This run was started by pushing it there."
	}
	if !h.repo.Has(b.Commit) {
		return nil
	}
	if err := g.findTag(ctx, b); err != nil || b.Tag != "" {
		return err
	}
	if tracking := h.checkout.Ref("refs/remotes/" + h.remote + "/" + b.Name); tracking != "" && h.repo.Has(tracking) {
		if was, err := h.repo.Contains(ctx, tracking, b.Commit, b.Tip); err == nil && was.Contains {
			b.WasThere = "This checkout's " + h.remote + "/" + b.Name + " still has it."
		}
	}
	b.Local = h.checkout != nil
	var err error
	if b.Elsewhere, err = h.refsWith(ctx, b.Commit, h.repo.Refs("refs/heads/")); b.PullRequest == nil {
		b.PullRequest = h.openPullAt(b)
	}
	return err
}

// refsWith returns the names of the refs that contain a commit.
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

// openPullAt finds a pull request from refs alone: GitHub keeps a merge ref only while one is open.
func (h *history) openPullAt(b *evidence.Branch) *evidence.PullRequest {
	pulls, heads := h.repo.Refs("refs/pull/"), h.repo.Refs("refs/heads/")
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

// findTag looks for a tag that starts runs and contains the commit.
func (g *Gatherer) findTag(ctx context.Context, b *evidence.Branch) error {
	expression := g.seen.Run.Workspace.TagsRegex
	if expression == "" || b.Tag != "" {
		return nil
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return &evidence.Problem{Summary: "The workspace's tag pattern is not one that we can read", Detail: err.Error()}
	}
	tags := g.history.repo.Refs("refs/tags/")
	maps.DeleteFunc(tags, func(name, _ string) bool { return !pattern.MatchString(name) })
	found, err := g.history.refsWith(ctx, b.Commit, tags)
	if len(found) > 0 {
		b.Tag = found[0]
	}
	return err
}

// generated reports whether a file is one that Terraform or a pipeline writes beside a configuration.
func generated(file string) bool {
	name := path.Base(file)
	return name == ".terraform.lock.hcl" || name == config.FileName || strings.Contains(name, ".tfstate") || strings.Contains("/"+file, "/.terraform/")
}

// localWork lists what a laptop's checkout has and the remote has not seen.
func (g *Gatherer) localWork(ctx context.Context, b *evidence.Branch) error {
	const maxUnpushed = 20
	h := g.history
	if h.checkout == nil || os.Getenv("GITHUB_ACTIONS") != "" {
		return nil
	}
	config, err := h.configAt(b.Commit)
	if err != nil {
		return err
	}
	changed, untracked := h.checkout.Uncommitted(ctx, config.watched)
	untracked = slices.DeleteFunc(untracked, func(file string) bool { return !tfconfig.IsSource(file) && !strings.Contains(file, "/templates/") })
	b.Uncommitted = slices.DeleteFunc(slices.Concat(changed, untracked), generated)

	pushed := slices.Collect(maps.Values(h.repo.Refs("refs/")))
	sha := h.checkout.Ref("HEAD")
	for range maxUnpushed {
		if sha == b.Commit || slices.Contains(pushed, sha) || !h.repo.Has(sha) {
			break
		}
		if onBranch, err := h.repo.Contains(ctx, b.Tip, sha, b.Tip); err != nil || onBranch.Contains {
			return err
		}
		var commit evidence.Commit
		if commit, sha, err = h.repo.Describe(ctx, sha, b.Tip, config.watched); err != nil {
			return err
		}
		b.Unpushed = append(b.Unpushed, commit.Watched...)
	}
	b.Unpushed = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(b.Unpushed))), generated)
	return nil
}
