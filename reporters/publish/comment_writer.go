package publish

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/forge"
)

// MaxComment is GitHub's limit on a comment's size, less room for the marker.
const MaxComment = 65536 - 512

// commentWriter leaves a pull request with one comment of one kind for the poster's environment.
type commentWriter struct {
	poster Poster
	// marker matches the first line of that kind of comment. Its first group is the environment's name.
	marker *regexp.Regexp
	// commit has a status of ours in baseContext, which shows the account that we post as.
	commit, baseContext string

	// wrote means that a write of ours has landed, and edited that one of them was an edit.
	wrote, edited bool
}

// chooseBody is given our comments, oldest first, and returns what the one comment should say. An empty
// body leaves the oldest as it is, or posts none.
type chooseBody func(posted []forge.Comment) (body string, err error)

// converge is Converge, except that a locked pull request is no error. Whoever locked it wants no more
// comments, and the status still has the result.
func (w *commentWriter) converge(ctx context.Context, round Round) error {
	err := Converge(ctx, w.poster.Retry, round)
	if !errors.Is(err, forge.ErrLocked) {
		return err
	}
	if w.poster.Warn != nil {
		w.poster.Warn(err)
	}
	return nil
}

// round makes the oldest of our comments right, and then deletes the others. Racing runs agree on
// which is the oldest, so none deletes the comment that another keeps.
func (w *commentWriter) round(ctx context.Context, number int, choose chooseBody) (again bool, err error) {
	posted, err := w.list(ctx, number)
	if err != nil {
		return false, err
	}
	body, err := choose(posted)
	switch {
	case err != nil:
		return false, err
	case len(posted) == 0 && w.wrote:
		return false, nil // the list lags, or somebody has deleted the comment
	case body != "" && len(posted) == 0:
		err = w.poster.Forge.CreateComment(ctx, number, body)
	case body != "":
		err = w.poster.Forge.UpdateComment(ctx, number, posted[0].ID, body)
		w.edited = w.edited || err == nil
	case len(posted) > 1:
		err = w.poster.Forge.DeleteComment(ctx, number, posted[1].ID)
	default:
		return false, nil
	}
	w.wrote = w.wrote || err == nil
	return err == nil, err
}

// list returns our comments for this environment, oldest first.
func (w *commentWriter) list(ctx context.Context, number int) ([]forge.Comment, error) {
	all, err := w.poster.Forge.Comments(ctx, number)
	if err != nil {
		return nil, err
	}
	var ours []forge.Comment
	var login string
	for _, comment := range all {
		match := w.marker.FindStringSubmatch(comment.Body)
		if match == nil || !strings.EqualFold(match[1], w.poster.Name) {
			continue
		}
		if login == "" {
			login, err = w.poster.Forge.Login(ctx, w.commit, contextFor(w.baseContext, w.poster.Name))
			if err != nil {
				return nil, err
			}
		}
		// Anyone can paste our marker.
		if strings.EqualFold(comment.Author, login) {
			ours = append(ours, comment)
		}
	}
	return ours, nil
}
