package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

const previewContext = "rollcall/preview"

// previewMarker matches the first line of a preview's comment. It differs from a verification's marker, so neither kind
// of comment overwrites the other.
var previewMarker = regexp.MustCompile(`^<!-- rollcall:preview:v1 name=(\S*) commit=(\S*) digest=(\w+) -->`)

// PostPreview posts a preview as a status on its commit, and as one comment on its pull request. A commit that changes
// nothing gets no new comment, but does update the comment that an earlier commit got.
func (p Poster) PostPreview(ctx context.Context, report verify.Report, summary reporters.Summary) error {
	// The link to the workflow run differs each time, and is no reason to post again.
	return p.postPreview(ctx, report, summary, func(Status) bool { return true })
}

// PostLinkedPreview is PostPreview for a caller that tells from the status's link what has been previewed. It gives the status that
// link, and replaces a status that has the same words and another link.
func (p Poster) PostLinkedPreview(ctx context.Context, report verify.Report, summary reporters.Summary, link string) error {
	p.RunURL = link
	return p.postPreview(ctx, report, summary, func(current Status) bool { return current.URL == link })
}

// PreviewStatuses reads the preview's status on each of the heads.
func (p Poster) PreviewStatuses(ctx context.Context, heads []string) ([]Status, error) {
	return p.readAll(ctx, heads, previewContext)
}

func (p Poster) postPreview(ctx context.Context, report verify.Report, summary reporters.Summary, hasRightLink func(Status) bool) error {
	next := p.newStatus(previewContext, report.Verdict, describePreview(report, summary), "", p.RunURL)
	statusErr := Converge(ctx, p.Retry, func() (bool, error) {
		current, err := p.read(ctx, report.Commit, previewContext)
		if err != nil || (current.State == next.State && current.Description == next.Description && hasRightLink(current)) {
			return false, err
		}
		return false, p.Forge.CreateStatus(ctx, report.Commit, next)
	})
	// The comment is still worth posting when the status is refused.
	return cmp.Or(statusErr, p.commentPreview(ctx, report, summary))
}

var previewHeadlines = map[verify.Verdict]string{verify.Warn: "Warning", verify.Fail: "Will fail", verify.Unknown: "Unknown"}

// describePreview returns the description of a preview's status. It leads with a failure, or else with what could not be
// previewed of the commit's own change.
func describePreview(report verify.Report, summary reporters.Summary) string {
	if report.Targets != nil {
		return describePreviews(report)
	}
	notPreviewed, cause := report.Preview.NotPreviewed, summary.Cause
	switch {
	case len(notPreviewed) > 0 && report.Verdict != verify.Fail:
		description := "Not previewed: the change to " + prose.ListUpTo(notPreviewed, 2)
		// The summary of a not-previewed finding would only say the same again.
		if cause != nil && cause.Verdict == verify.Unknown && !cause.Is(verify.CodeNotPreviewed) {
			description += ". " + cause.Summary
		}
		return description
	case cause != nil && report.Verdict == verify.Warn:
		return withGist(previewHeadlines[report.Verdict]+": "+cause.Summary, summary.Gist)
	case cause != nil:
		return previewHeadlines[report.Verdict] + ": " + cause.Summary
	}
	return "Previewed: " + cmp.Or(summary.Gist, report.Preview.Summary)
}

// describePreviews returns the description for several targets: that of the one which decides the verdict, with its name.
func describePreviews(report verify.Report) string {
	shown := slices.DeleteFunc(slices.Clone(report.Targets), func(target verify.Report) bool { return !target.IsWorthShowing() })
	if len(shown) == 0 {
		return "Previewed: the commit changes nothing in any target"
	}
	deciding := verify.Deciding(shown)
	name := deciding.Name
	if len(shown) > 1 {
		name += fmt.Sprintf(" (and %d more)", len(shown)-1)
	}
	headline, text, _ := strings.Cut(describePreview(deciding, reporters.Summarize(deciding, reporters.Links{}, 0)), ": ")
	return headline + ": " + name + ": " + text
}

// previewsIn returns the preview in a report, or that of each of its targets.
func previewsIn(report verify.Report) (previews []*verify.Preview) {
	for _, each := range append([]verify.Report{report}, report.Targets...) {
		if each.Preview != nil {
			previews = append(previews, each.Preview)
		}
	}
	return previews
}

func (p Poster) commentPreview(ctx context.Context, report verify.Report, summary reporters.Summary) error {
	// The digest covers the report and not the Markdown, because the link to the workflow run differs each time, and is
	// no reason to edit the comment.
	content := crc32.NewIEEE()
	for _, preview := range previewsIn(report) {
		text, _ := json.Marshal(preview) // it is made of JSON's own types
		_, _ = content.Write(text)       // a hash cannot fail
	}
	digest := fmt.Sprintf("%s%08x", summary.Digest, content.Sum32())
	marker := fmt.Sprintf("<!-- rollcall:preview:v1 name=%s commit=%s digest=%s -->", p.Name, report.Commit, digest)
	w := commentWriter{poster: p, marker: previewMarker, commit: report.Commit, baseContext: previewContext}
	return w.converge(ctx, func() (bool, error) {
		pull, err := p.previewedPullRequest(ctx, report)
		// If the pull request has a newer head, the run for that head writes the comment.
		if err != nil || pull == nil || (pull.Open && pull.Head != report.Commit) {
			return false, err
		}
		return w.round(ctx, pull.Number, func(posted []forge.Comment) (string, error) {
			// One edit is enough. A list of comments that lags behind, or another run for the same commit, must not
			// cause a second one.
			isCurrent := len(posted) > 0 && (w.edited || strings.HasPrefix(posted[0].Body, marker))
			if isCurrent || (len(posted) == 0 && report.ChangesNothing()) {
				return "", nil
			}
			return marker + "\n" + summary.Markdown, nil
		})
	})
}

func (p Poster) previewedPullRequest(ctx context.Context, report verify.Report) (*evidence.PullRequest, error) {
	for _, preview := range previewsIn(report) {
		if preview.PullRequest != 0 {
			return p.Forge.PullRequest(ctx, preview.PullRequest)
		}
	}
	return p.Forge.PullRequestOf(ctx, report.Commit, report.Branch)
}
