package standin

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
)

// commitField matches a commit that a query asks for, by its alias and its variable.
var commitField = regexp.MustCompile(`(\w+): object\(oid: \$(\w+)\)`)

// graphQL answers queries for commits' statuses. Like GitHub, it reports errors in a 200.
func (g *GitHub) graphQL(w http.ResponseWriter, r *http.Request) {
	fail := func(kind string) { reply(w, http.StatusOK, Object{"errors": []Object{{"type": kind}}}) }
	var request struct {
		Query     string
		Variables map[string]string
	}
	g.Queries++
	switch err := json.NewDecoder(r.Body).Decode(&request); {
	case err != nil || r.Method != http.MethodPost:
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
	case g.NoGraphQL:
		fail("FORBIDDEN")
	case g.Queries > g.Hourly:
		fail("RATE_LIMITED")
	case request.Variables["owner"]+"/"+request.Variables["repo"] != Repository:
		fail("NOT_FOUND")
	default:
		commits := Object{}
		for _, field := range commitField.FindAllStringSubmatch(request.Query, -1) {
			commits[field[1]] = g.commitNode(request.Variables[field[2]])
		}
		reply(w, http.StatusOK, Object{"data": Object{"repository": commits}})
	}
}

func (g *GitHub) commitNode(sha string) Object {
	var contexts []Object
	for _, s := range g.statusesOf(sha, true) {
		state, _ := s["state"].(string)
		creator, _ := s["creator"].(Object)
		login, _ := creator["login"].(string)
		contexts = append(contexts, Object{
			"context": s["context"], "state": strings.ToUpper(state), "description": s["description"],
			"targetUrl": s["target_url"], "createdAt": s["created_at"],
			"creator": Object{"login": strings.TrimSuffix(login, "[bot]"), "type": creator["type"]},
		})
	}
	if contexts == nil {
		return Object{"oid": sha, "status": nil}
	}
	return Object{"oid": sha, "status": Object{"contexts": contexts}}
}
