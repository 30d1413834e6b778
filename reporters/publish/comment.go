package publish

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// comment is a verification's comment on a pull request. The body includes the marker.
type comment struct {
	marker
	body string
}

// comment makes sure that a pull request has exactly one comment for this environment, and that it holds the newest
// result. The comment is a hidden marker followed by v.Summary.Markdown. This method chooses the body, and
// commentWriter writes it.
func (p Poster) comment(ctx context.Context, number int, v Verification, statusResult Posted) error {
	own := marker{
		name:    v.Report.Name,
		commit:  v.Report.Commit,
		verdict: v.Report.Verdict.String(),
		digest:  v.Summary.Digest,
		at:      v.Report.CheckedAt.UnixMilli(),
	}
	choose := func(posted []forge.Comment) (_ string, err error) {
		// If the status could not be posted, what GitHub shows is out of date, and must not decide the comment.
		var status Status
		if !statusResult.MayShowBetter {
			if status, err = p.VerifyStatus(ctx, own.commit); err != nil {
				return "", err
			}
		}
		var candidates []comment
		for _, each := range posted {
			candidates = append(candidates, comment{marker: parseMarker(each.Body), body: each.Body})
		}
		if v.leavesAlone(candidates) {
			return "", nil
		}
		candidates = append(candidates, comment{marker: own, body: own.String() + v.Summary.Markdown})
		best := p.newestComment(candidates, v, status)
		if len(posted) > 0 && best.saysSame(candidates[0].marker) {
			return "", nil
		}
		return best.body, nil
	}
	if p.Shared != nil {
		return p.writeSection(ctx, number, own.commit, choose)
	}
	w := commentWriter{poster: p, marker: markerPattern, commit: own.commit, baseContext: verifyContext}
	return w.converge(ctx, func() (bool, error) { return w.round(ctx, number, choose) })
}

// newestComment returns the candidate with the newest result. If several candidates are for the verified commit, the
// one that agrees with the commit's status wins, since PostStatus has already settled any race between runs.
func (p Poster) newestComment(candidates []comment, v Verification, status Status) comment {
	contradicts := func(c comment) bool {
		return c.commit == v.Report.Commit && status.hasVerdict() && !c.agreesWith(status)
	}
	best := candidates[0]
	for _, other := range candidates[1:] {
		switch {
		case contradicts(other):
		case contradicts(best) && other.commit == best.commit, other.replaces(best.marker, v.Lineage):
			best = other
		}
	}
	if contradicts(best) {
		return p.placeholderComment(v, status)
	}
	return best
}

// placeholderComment returns a short comment for when the commit's status is another run's, and no candidate agrees
// with it. This run may have overwritten the other run's comment, or that comment may not have arrived yet. The
// placeholder's time is zero, so any real comment that agrees with the status replaces it.
func (p Poster) placeholderComment(v Verification, status Status) comment {
	m := marker{name: v.Report.Name, commit: v.Report.Commit, verdict: status.Verdict.String(), digest: "0"}
	const format = "### rollcall: %s\n\nTwo runs verified %s at once. Its status `%s` links to the run whose result counts.\n"
	text := fmt.Sprintf(format, m.verdict, evidence.Short(m.commit), contextFor(verifyContext, p.Name))
	return comment{marker: m, body: m.String() + text}
}
