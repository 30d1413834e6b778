package publish

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
)

// comment is the comment of a verification.
type comment struct {
	marker
	body string
}

// comment leaves a pull request with one comment for this environment, which holds the newest result.
func (p Poster) comment(ctx context.Context, number int, v Verification, statusResult Posted) error {
	ours := marker{
		name:    v.Report.Name,
		commit:  v.Report.Commit,
		verdict: v.Report.Verdict.String(),
		digest:  v.Summary.Digest,
		at:      v.Report.CheckedAt.UnixMilli(),
	}
	choose := func(posted []forge.Comment) (_ string, err error) {
		// A status that could not be posted is no guide to the comment.
		var status Status
		if !statusResult.Unsafe {
			if status, err = p.VerifyStatus(ctx, ours.commit); err != nil {
				return "", err
			}
		}
		var candidates []comment
		for _, each := range posted {
			candidates = append(candidates, comment{marker: parseMarker(each.Body), body: each.Body})
		}
		candidates = append(candidates, comment{marker: ours, body: ours.String() + v.Summary.Markdown})
		best := p.newestComment(candidates, v, status)
		if len(posted) > 0 && best.saysSame(candidates[0].marker) {
			return "", nil
		}
		return best.body, nil
	}
	w := commentWriter{poster: p, marker: markerPattern, commit: ours.commit, baseContext: verifyContext}
	return w.converge(ctx, func() (bool, error) { return w.round(ctx, number, choose) })
}

// newestComment returns the candidate with the newest result. Between results for the verified commit its status
// decides, since that is where races are settled.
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

// placeholderComment takes the place of another run's comment, which a write of ours may have overwritten or delayed.
// It is dated before any real comment, so that any which agrees with the status replaces it.
func (p Poster) placeholderComment(v Verification, status Status) comment {
	m := marker{name: v.Report.Name, commit: v.Report.Commit, verdict: status.Verdict.String(), digest: "0"}
	const format = "### rollcall: %s\n\nTwo runs verified %s at once. Its status `%s` links to the one that counts.\n"
	text := fmt.Sprintf(format, m.verdict, evidence.Short(m.commit), contextFor(verifyContext, p.Name))
	return comment{marker: m, body: m.String() + text}
}
