package standin

import (
	"encoding/json"
	"net/http"
	"strconv"
	"unicode/utf8"
)

func (g *GitHub) listComments(w http.ResponseWriter, r *http.Request) {
	var comments []Object
	for i, comment := range g.Comments {
		if strconv.Itoa(comment.Pull) == r.PathValue("number") && !comment.Deleted {
			comments = append(comments, Object{"id": i + 1, "body": comment.Body, "user": Object{"login": comment.Author}})
		}
	}
	reply(w, http.StatusOK, paged(w, r, comments))
}

func commentBody(w http.ResponseWriter, r *http.Request) (body string, ok bool) {
	var written struct{ Body string }
	if json.NewDecoder(r.Body).Decode(&written) != nil || utf8.RuneCountInString(written.Body) > 65536 {
		refuse(w, http.StatusUnprocessableEntity, "Body is too long")
		return "", false
	}
	return written.Body, true
}

func (g *GitHub) createComment(w http.ResponseWriter, r *http.Request) {
	body, ok := commentBody(w, r)
	if !ok {
		return
	}
	switch pull := g.pull(w, r); {
	case pull == nil:
	case pull.Locked:
		refuse(w, http.StatusForbidden, "Unable to create comment because issue is locked.")
	default:
		g.Comments = append(g.Comments, &Comment{Pull: pull.Number, Author: g.login(), Body: body})
		reply(w, http.StatusCreated, Object{"id": len(g.Comments), "user": Object{"login": g.login()}})
	}
}

// comment finds anyone's comment, since a token with write access can change any.
func (g *GitHub) comment(w http.ResponseWriter, r *http.Request) *Comment {
	if id, _ := strconv.Atoi(r.PathValue("id")); id > 0 && id <= len(g.Comments) && !g.Comments[id-1].Deleted {
		return g.Comments[id-1]
	}
	refuse(w, http.StatusNotFound, "Not Found")
	return nil
}

func (g *GitHub) editComment(w http.ResponseWriter, r *http.Request) {
	body, ok := commentBody(w, r)
	if !ok {
		return
	}
	if comment := g.comment(w, r); comment != nil {
		comment.Body = body
		comment.Edits++
		reply(w, http.StatusOK, Object{"body": body})
	}
}

func (g *GitHub) deleteComment(w http.ResponseWriter, r *http.Request) {
	if comment := g.comment(w, r); comment != nil {
		comment.Deleted = true
		w.WriteHeader(http.StatusNoContent)
	}
}
