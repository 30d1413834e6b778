package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// MaxComment is GitHub's limit on a comment's size, less room for the marker.
const MaxComment = 65536 - 512

// comment is one of our comments. Its id is 0 until it is posted.
type comment struct {
	marker
	id   int64
	body string
}

// comment leaves a pull request with one comment for this environment, which holds the newest result.
func (p Poster) comment(ctx context.Context, number int, v Verification, status Posted) error {
	ours := marker{
		name:    v.Report.Name,
		commit:  v.Report.Commit,
		verdict: v.Report.Verdict.String(),
		digest:  v.Summary.Digest,
		at:      v.Report.CheckedAt.UnixMilli(),
	}
	w := commentWrite{poster: p, number: number, lineage: v.Lineage, status: status}
	w.ours = comment{marker: ours, body: ours.String() + v.Summary.Markdown}
	err := Converge(ctx, p.Retry, func() (bool, error) { return w.round(ctx) })
	// Whoever locked it wants no more comments, and the status still has the result.
	if errors.Is(err, forge.ErrLocked) {
		if p.Warn != nil {
			p.Warn(err)
		}
		return nil
	}
	return err
}

// commentWrite is the posting of one comment.
type commentWrite struct {
	poster  Poster
	number  int
	lineage evidence.Lineage
	status  Posted
	ours    comment
	// wrote means that a write of ours has landed, and may have covered another run's.
	wrote bool
}

// round makes the oldest of our comments right, and then deletes the others. Racing runs agree on
// which is the oldest, so none deletes the comment that another keeps.
func (w *commentWrite) round(ctx context.Context) (again bool, err error) {
	host := w.poster.Forge
	posted, err := w.list(ctx)
	if err != nil {
		return false, err
	}
	// A status that could not be posted is no guide to the comment.
	var status Status
	if !w.status.Unsafe {
		if status, err = w.poster.VerifyStatus(ctx, w.ours.commit); err != nil {
			return false, err
		}
	}
	switch best := w.choose(posted, status); {
	case len(posted) == 0 && w.wrote:
		return false, nil // the list lags, or somebody has deleted it
	case len(posted) == 0:
		err = host.CreateComment(ctx, w.number, best.body)
	case !best.saysSame(posted[0].marker):
		err = host.UpdateComment(ctx, w.number, posted[0].id, best.body)
	case len(posted) > 1:
		err = host.DeleteComment(ctx, w.number, posted[1].id)
	default:
		return false, nil
	}
	w.wrote = w.wrote || err == nil
	return err == nil, err
}

// choose returns what the comment should say. Between results for our commit its status decides,
// since that is where races are settled.
func (w *commentWrite) choose(posted []comment, status Status) comment {
	contradicts := func(c comment) bool {
		return c.commit == w.ours.commit && status.hasVerdict() && !c.agreesWith(status)
	}
	candidates := append(slices.Clip(posted), w.ours)
	best := candidates[0]
	for _, other := range candidates[1:] {
		switch {
		case contradicts(other):
		case contradicts(best) && other.commit == best.commit, other.replaces(best.marker, w.lineage):
			best = other
		}
	}
	if contradicts(best) {
		return w.pointTo(status)
	}
	return best
}

// pointTo stands in for another run's comment, which a write of ours may have covered or put off. It is dated
// before any real comment, so that any which agrees with the status replaces it.
func (w *commentWrite) pointTo(status Status) comment {
	m := marker{name: w.ours.name, commit: w.ours.commit, verdict: status.Verdict.String(), digest: "0"}
	const format = "### rollcall: %s\n\nTwo runs verified %s at once. Its status `%s` links to the one that counts.\n"
	text := fmt.Sprintf(format, m.verdict, evidence.Short(m.commit), contextFor(verifyContext, w.poster.Name))
	return comment{marker: m, body: m.String() + text}
}

// list returns our comments for this environment, oldest first.
func (w *commentWrite) list(ctx context.Context) ([]comment, error) {
	all, err := w.poster.Forge.Comments(ctx, w.number)
	if err != nil {
		return nil, err
	}
	var ours []comment
	var login string
	for _, c := range all {
		m, ok := parseMarker(c.Body)
		if !ok || !strings.EqualFold(m.name, w.poster.Name) {
			continue
		}
		if login == "" {
			login, err = w.poster.Forge.Login(ctx, w.ours.commit, contextFor(verifyContext, w.poster.Name))
			if err != nil {
				return nil, err
			}
		}
		// Anyone can paste our marker.
		if strings.EqualFold(c.Author, login) {
			ours = append(ours, comment{marker: m, id: c.ID, body: c.Body})
		}
	}
	return ours, nil
}
