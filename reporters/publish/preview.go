package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

const previewContext = "rollcall/preview"

// previewMarker begins a preview's comment. A verification does not take it for one of its own.
var previewMarker = regexp.MustCompile(`^<!-- rollcall:preview:v1 name=(\S*) commit=(\S*) digest=(\w+) -->`)

// PostPreview puts a preview on its commit, and in one comment on its pull request. A commit that
// changes nothing gets no comment, but replaces what an earlier commit's said.
func (p Poster) PostPreview(ctx context.Context, report verify.Report, summary Summary) error {
	description := "Previewed: " + report.Preview.Summary
	if summary.Cause != nil {
		description = fmt.Sprintf("%s: %s", previewHeadlines[report.Verdict], summary.Cause.Summary)
	}
	next := p.newStatus(previewContext, report.Verdict, description, "", p.RunURL)
	statusErr := Converge(ctx, p.Retry, func() (bool, error) {
		current, err := p.read(ctx, report.Commit, previewContext)
		if err != nil || current.State == next.State && current.Description == next.Description {
			return false, err
		}
		return false, p.Forge.CreateStatus(ctx, report.Commit, next)
	})
	// The comment is still worth posting when the status is refused.
	return cmp.Or(statusErr, p.commentPreview(ctx, report, summary))
}

var previewHeadlines = map[verify.Verdict]string{verify.Warn: "Warning", verify.Fail: "Will fail", verify.Unknown: "Unknown"}

func (p Poster) commentPreview(ctx context.Context, report verify.Report, summary Summary) error {
	// The links to the workflow run differ each time, and are no reason to write.
	content, _ := json.Marshal(report.Preview) // it is made of JSON's own types
	digest := fmt.Sprintf("%s%08x", summary.Digest, crc32.ChecksumIEEE(content))
	marker := fmt.Sprintf("<!-- rollcall:preview:v1 name=%s commit=%s digest=%s -->", p.Name, report.Commit, digest)
	// A list that lags must not make us write twice.
	var created, updated bool
	err := Converge(ctx, p.Retry, func() (bool, error) {
		pull, err := p.previewedPullRequest(ctx, report)
		// The run for a later push has the last word.
		if err != nil || pull == nil || pull.Open && pull.Head != report.Commit {
			return false, err
		}
		posted, err := p.previewComments(ctx, pull.Number, report.Commit)
		switch {
		case err != nil, len(posted) == 0 && (created || report.ChangesNothing()):
			return false, err
		case len(posted) == 0:
			err = p.Forge.CreateComment(ctx, pull.Number, marker+"\n"+summary.Markdown)
			created = err == nil
		case !strings.HasPrefix(posted[0].Body, marker) && !updated:
			err = p.Forge.UpdateComment(ctx, pull.Number, posted[0].ID, marker+"\n"+summary.Markdown)
			updated = err == nil
		case len(posted) > 1:
			// Racing runs agree on which is the oldest.
			err = p.Forge.DeleteComment(ctx, pull.Number, posted[1].ID)
		default:
			return false, nil
		}
		return err == nil, err
	})
	if errors.Is(err, forge.ErrLocked) {
		return nil // whoever locked it wants no more comments, and the status has the result
	}
	return err
}

func (p Poster) previewedPullRequest(ctx context.Context, report verify.Report) (*evidence.PullRequest, error) {
	if number := report.Preview.PullRequest; number != 0 {
		return p.Forge.PullRequest(ctx, number)
	}
	return p.Forge.PullRequestOf(ctx, report.Commit, report.Branch)
}

// previewComments returns ours for this environment, oldest first.
func (p Poster) previewComments(ctx context.Context, number int, commit string) ([]forge.Comment, error) {
	all, err := p.Forge.Comments(ctx, number)
	if err != nil {
		return nil, err
	}
	var ours []forge.Comment
	for _, c := range all {
		if match := previewMarker.FindStringSubmatch(c.Body); match == nil || !strings.EqualFold(match[1], p.Name) {
			continue
		}
		login, err := p.Forge.Login(ctx, commit, contextFor(previewContext, p.Name))
		if err != nil {
			return nil, err
		}
		// Anyone can paste our marker.
		if strings.EqualFold(c.Author, login) {
			ours = append(ours, c)
		}
	}
	return ours, nil
}
