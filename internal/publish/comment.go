package publish

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// MaxComment is GitHub's limit on a comment's size, less room for the marker.
const MaxComment = 65536 - 512

// marker is the hidden first line of our comment. Later releases must keep reading this form.
type marker struct {
	name, commit, verdict, digest string
	// at is when the result was reached, in Unix milliseconds.
	at int64
}

var markerPattern = regexp.MustCompile(
	`^<!-- rollcall:v1 name=(\S*) commit=(\S*) verdict=(\w+) digest=(\w+) at=(\d+) -->`)

func (m marker) String() string {
	return fmt.Sprintf("<!-- rollcall:v1 name=%s commit=%s verdict=%s digest=%s at=%d -->\n",
		m.name, m.commit, m.verdict, m.digest, m.at)
}

func parseMarker(body string) (marker, bool) {
	match := markerPattern.FindStringSubmatch(body)
	if match == nil {
		return marker{}, false
	}
	at, _ := strconv.ParseInt(match[5], 10, 64) // the pattern admits only digits
	return marker{name: match[1], commit: match[2], verdict: match[3], digest: match[4], at: at}, true
}

// replaces reports whether a result is newer than a posted one and says something else. The order
// of the commits decides where it is known, and otherwise the time.
func (m marker) replaces(posted marker, lineage evidence.Lineage) bool {
	switch {
	case posted.commit == m.commit:
		return m.at >= posted.at && (posted.verdict != m.verdict || posted.digest != m.digest)
	case slices.Contains(lineage.Later, posted.commit):
		return false
	case slices.ContainsFunc(lineage.Earlier, func(c evidence.Commit) bool { return c.SHA == posted.commit }):
		return true
	}
	return m.at >= posted.at
}

// comment creates this environment's comment on a pull request, or updates it.
func (p Poster) comment(ctx context.Context, number int, v Verification) error {
	next := marker{
		name:    v.Report.Name,
		commit:  v.Report.Commit,
		verdict: v.Report.Verdict.String(),
		digest:  v.Summary.Digest,
		at:      v.Report.CheckedAt.UnixMilli(),
	}
	body := next.String() + v.Summary.Markdown
	comments, err := p.Forge.Comments(ctx, number)
	if err != nil {
		return err
	}
	for _, comment := range comments {
		posted, ok := parseMarker(comment.Body)
		if !ok || !strings.EqualFold(posted.name, p.Name) {
			continue
		}
		// Anyone can paste our marker.
		if !strings.EqualFold(comment.Author, p.Forge.Login(ctx, v.Report.Commit, contextFor(verifyContext, p.Name))) {
			continue
		}
		if !next.replaces(posted, v.Lineage) {
			return nil
		}
		return p.Forge.UpdateComment(ctx, number, comment.ID, body)
	}
	return p.Forge.CreateComment(ctx, number, body)
}
