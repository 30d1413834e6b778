package publish

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// PreviewStatuses reads the preview's status on each of the heads.
func (p Poster) PreviewStatuses(ctx context.Context, heads []string) ([]Status, error) {
	return p.readAll(ctx, heads, previewContext)
}

// PostLinkedPreview is PostPreview for a caller that tells from the status's link what has been previewed. It gives the status that
// link, and replaces a status that has the same words and another link.
func (p Poster) PostLinkedPreview(ctx context.Context, report verify.Report, summary reporters.Summary, link string) error {
	p.RunURL, p.Forge = link, onlyLinkedTo{Forge: p.Forge, link: link}
	return p.PostPreview(ctx, report, summary)
}

// onlyLinkedTo is a forge that leaves the statuses with any other link out of a commit's newest statuses.
type onlyLinkedTo struct {
	forge.Forge
	link string
}

func (f onlyLinkedTo) Statuses(ctx context.Context, commits []string) ([][]forge.Status, error) {
	all, err := f.Forge.Statuses(ctx, commits)
	kept := make([][]forge.Status, len(all))
	for i, statuses := range all {
		kept[i] = slices.DeleteFunc(slices.Clone(statuses), func(status forge.Status) bool { return status.URL != f.link })
	}
	return kept, err
}
