package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

const previewContext = "rollcall/preview"

// previewMarker begins a preview's comment. A verification does not take it for one of its own.
var previewMarker = regexp.MustCompile(`^<!-- rollcall:preview:v1 name=(\S*) commit=(\S*) digest=(\w+) -->`)

// PostPreview puts a preview on its commit, and in one comment on its pull request. A commit that
// changes nothing gets no comment, but replaces what an earlier commit's said.
func (p Poster) PostPreview(ctx context.Context, report verify.Report, summary reporters.Summary) error {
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

func (p Poster) commentPreview(ctx context.Context, report verify.Report, summary reporters.Summary) error {
	// The links to the workflow run differ each time, and are no reason to write.
	content, _ := json.Marshal(report.Preview) // it is made of JSON's own types
	digest := fmt.Sprintf("%s%08x", summary.Digest, crc32.ChecksumIEEE(content))
	marker := fmt.Sprintf("<!-- rollcall:preview:v1 name=%s commit=%s digest=%s -->", p.Name, report.Commit, digest)
	w := commentWriter{poster: p, marker: previewMarker, commit: report.Commit, baseContext: previewContext}
	return w.converge(ctx, func() (bool, error) {
		pull, err := p.previewedPullRequest(ctx, report)
		// The run for a later push has the last word.
		if err != nil || pull == nil || pull.Open && pull.Head != report.Commit {
			return false, err
		}
		return w.round(ctx, pull.Number, func(posted []forge.Comment) (string, error) {
			// One edit is enough. A list that lags, or another run of the same commit, must not make us write again.
			isCurrent := len(posted) > 0 && (w.edited || strings.HasPrefix(posted[0].Body, marker))
			if isCurrent || len(posted) == 0 && report.ChangesNothing() {
				return "", nil
			}
			return marker + "\n" + summary.Markdown, nil
		})
	})
}

func (p Poster) previewedPullRequest(ctx context.Context, report verify.Report) (*evidence.PullRequest, error) {
	if number := report.Preview.PullRequest; number != 0 {
		return p.Forge.PullRequest(ctx, number)
	}
	return p.Forge.PullRequestOf(ctx, report.Commit, report.Branch)
}
