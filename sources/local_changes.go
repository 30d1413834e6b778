package sources

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// isGenerated reports whether a file is one that Terraform or a pipeline writes next to the configuration.
func isGenerated(file string) bool {
	name := path.Base(file)
	isState, inDataDir := strings.Contains(name, ".tfstate"), strings.Contains("/"+file, "/.terraform/")
	return name == ".terraform.lock.hcl" || name == ConfigFileName || isState || inDataDir
}

// uncommittedAmong lists the watched files that have uncommitted changes in the checkout. An untracked file counts only
// if it is a Terraform source file or a chart's template.
func (b *branch) uncommittedAmong(ctx context.Context, watched evidence.Paths) []string {
	changed, untracked := b.checkout.Uncommitted(ctx, watched.Roots())
	untracked = slices.DeleteFunc(untracked, func(file string) bool {
		return !tfconfig.IsSource(file) && !strings.Contains(file, "/templates/")
	})
	return slices.DeleteFunc(watched.Filter(slices.Concat(changed, untracked)), isGenerated)
}

// findLocalChanges lists the watched files that a developer has changed in the checkout, but not yet committed or not
// yet pushed.
func (b *branch) findLocalChanges(ctx context.Context) error {
	const maxUnpushed = 20
	config, err := b.configAt(ctx, b.Commit)
	if err != nil {
		return err
	}
	b.Uncommitted = b.uncommittedAmong(ctx, config.watched)

	pushed := slices.Collect(maps.Values(b.repo.Refs("refs/")))
	sha := b.checkout.Ref("HEAD")
	for range maxUnpushed {
		if sha == b.Commit || slices.Contains(pushed, sha) || !b.repo.Has(sha) {
			break
		}
		if onBranch, err := b.repo.Contains(ctx, b.Tip, sha, b.Tip); err != nil || onBranch.Contains {
			return err
		}
		var commit evidence.Commit
		if commit, sha, err = b.describe(ctx, sha, b.Tip, config); err != nil {
			return err
		}
		b.Unpushed = append(b.Unpushed, commit.Watched...)
	}
	b.Unpushed = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(b.Unpushed))), isGenerated)
	return nil
}
