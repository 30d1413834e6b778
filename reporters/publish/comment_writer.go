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

// commentWriter makes sure that a pull request has only one comment of a kind, a verification's or a preview's, for the
// poster's environment.
type commentWriter struct {
	poster Poster
	// marker matches the first line of that kind of comment. Its first group is the environment's name.
	marker *regexp.Regexp
	// isShared means that the comment has no name, although the poster has one.
	isShared bool
	// commit has a status that rollcall posted in baseContext. That status can show which account rollcall posts as.
	commit, baseContext string

	// wrote means that one of this writer's writes has succeeded, and edited means that one of them was an edit.
	wrote, edited bool
}

// chooseBody is given rollcall's existing comments, oldest first, and returns what the one comment should say. An empty
// body leaves the oldest comment unchanged, or posts none if there is none.
type chooseBody func(posted []forge.Comment) (body string, err error)

// converge calls Converge, but only warns if the pull request is locked. Whoever locked it wants no more comments, and
// the commit's status still shows the result.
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

// round makes at most one write. It creates the comment, or updates the oldest of rollcall's comments, or, once that is
// right, deletes a duplicate. Concurrent runs agree on which comment is the oldest, so no run deletes the comment that
// another keeps.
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
		return false, nil // GitHub does not list the new comment yet, or somebody has deleted the comment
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

// list returns rollcall's comments of this kind for this environment, oldest first.
func (w *commentWriter) list(ctx context.Context, number int) ([]forge.Comment, error) {
	all, err := w.poster.Forge.Comments(ctx, number)
	if err != nil {
		return nil, err
	}
	var own []forge.Comment
	var login string
	name := w.poster.Name
	if w.isShared {
		name = ""
	}
	for _, comment := range all {
		match := w.marker.FindStringSubmatch(comment.Body)
		if match == nil || !strings.EqualFold(match[1], name) {
			continue
		}
		if login == "" {
			login, err = w.poster.Forge.Login(ctx, w.commit, contextFor(w.baseContext, w.poster.Name))
			if err != nil {
				return nil, err
			}
		}
		// Check the author too, because anyone can paste the marker into a comment.
		if strings.EqualFold(comment.Author, login) {
			own = append(own, comment)
		}
	}
	return own, nil
}
