package standin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

func (g *GitHub) statusesOf(commit string, newestOnly bool) []Object {
	var found []Object
	seen := map[string]bool{}
	for i := len(g.Statuses) - 1; i >= 0; i-- {
		s := &g.Statuses[i] // copying each one is most of a large test's time
		if s.Commit != commit || newestOnly && seen[strings.ToLower(s.Context)] {
			continue
		}
		seen[strings.ToLower(s.Context)] = true
		status := Object{
			"context": s.Context, "state": s.State, "description": s.Description,
			"target_url": s.URL, "created_at": stamp(s.At),
		}
		status["creator"] = Object{"login": cmp.Or(s.Creator, Bot), "type": "Bot"}
		found = append(found, status)
	}
	return found
}

func (g *GitHub) combinedStatus(w http.ResponseWriter, r *http.Request) {
	statuses := g.statusesOf(r.PathValue("sha"), true)
	for _, status := range statuses {
		delete(status, "creator")
	}
	reply(w, http.StatusOK, Object{"state": "pending", "statuses": paged(w, r, statuses)})
}

func (g *GitHub) listStatuses(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, paged(w, r, g.statusesOf(r.PathValue("sha"), false)))
}

func (g *GitHub) createStatus(w http.ResponseWriter, r *http.Request) {
	status := Status{Commit: r.PathValue("sha"), At: time.Now(), Creator: g.login()}
	err := json.NewDecoder(r.Body).Decode(&status)
	knownState := slices.Contains([]string{"error", "failure", "pending", "success"}, status.State)
	fits := utf8.RuneCountInString(status.Description) <= 140 &&
		!strings.ContainsFunc(status.Description, func(r rune) bool { return r > 0xFFFF })
	if err != nil || len(status.Commit) != 40 || !knownState || !fits || len(g.statusesOf(status.Commit, false)) >= 1000 {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	g.Statuses = append(g.Statuses, status)
	reply(w, http.StatusCreated, g.statusesOf(status.Commit, false)[0])
}
