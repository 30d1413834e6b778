package standin

import (
	"encoding/base64"
	"net/http"
	"os/exec"
	"strings"
)

// git runs git in the repository, and answers with 404 if that fails.
func (g *GitHub) git(w http.ResponseWriter, r *http.Request, args ...string) (out []byte, ok bool) {
	out, err := exec.CommandContext(r.Context(), "git", append([]string{"--git-dir", g.GitDir}, args...)...).Output()
	if err != nil {
		refuse(w, http.StatusNotFound, "Not Found")
	}
	return out, err == nil
}

func (g *GitHub) getBranchRef(w http.ResponseWriter, r *http.Request) {
	ref := "refs/heads/" + r.PathValue("branch")
	if sha, ok := g.git(w, r, "rev-parse", "--verify", ref); ok {
		reply(w, http.StatusOK, Object{"ref": ref, "object": Object{"type": "commit", "sha": strings.TrimSpace(string(sha))}})
	}
}

func (g *GitHub) getFile(w http.ResponseWriter, r *http.Request) {
	if content, ok := g.git(w, r, "cat-file", "blob", r.URL.Query().Get("ref")+":"+r.PathValue("path")); ok {
		reply(w, http.StatusOK, Object{"type": "file", "encoding": "base64", "content": base64.StdEncoding.EncodeToString(content)})
	}
}
