package standin

import (
	"net/http"
	"strconv"
	"strings"
)

func (p *Pull) json() Object {
	labels := []Object{}
	for _, label := range p.Labels {
		labels = append(labels, Object{"name": label})
	}
	own := Object{"id": 1}
	from := own
	if p.Fork {
		from = Object{"id": 2}
	}
	pull := Object{
		"number": p.Number, "state": "open", "head": Object{"sha": p.Head, "repo": from}, "base": Object{"ref": p.Base, "repo": own},
		"labels": labels, "merge_commit_sha": strings.Repeat("f", 40),
	}
	if p.Trunk != "" {
		pull["stack"] = Object{"base": Object{"ref": p.Trunk}}
	}
	if p.Merged != "" {
		pull["state"], pull["merged_at"], pull["merge_commit_sha"] = "closed", stamp(p.added), p.Merged
	}
	return pull
}

func (g *GitHub) replyPulls(w http.ResponseWriter, r *http.Request, wanted func(*Pull) bool) {
	var pulls []Object
	for _, pull := range g.Pulls {
		if wanted(pull) {
			pulls = append(pulls, pull.json())
		}
	}
	reply(w, http.StatusOK, paged(w, r, pulls))
}

func (g *GitHub) listPulls(w http.ResponseWriter, r *http.Request) {
	base := r.URL.Query().Get("base")
	g.replyPulls(w, r, func(p *Pull) bool { return p.Merged == "" && (base == "" || p.Base == base) })
}

func (g *GitHub) pullsOfCommit(w http.ResponseWriter, r *http.Request) {
	g.EmptyLookups--
	g.replyPulls(w, r, func(p *Pull) bool {
		return g.EmptyLookups < 0 && (p.Merged == r.PathValue("sha") || p.Head == r.PathValue("sha"))
	})
}

func (g *GitHub) pull(w http.ResponseWriter, r *http.Request) *Pull {
	if number, _ := strconv.Atoi(r.PathValue("number")); number > 0 && number <= len(g.Pulls) {
		return g.Pulls[number-1]
	}
	refuse(w, http.StatusNotFound, "Not Found")
	return nil
}

func (g *GitHub) getPull(w http.ResponseWriter, r *http.Request) {
	if pull := g.pull(w, r); pull != nil {
		reply(w, http.StatusOK, pull.json())
	}
}

func (g *GitHub) listFiles(w http.ResponseWriter, r *http.Request) {
	pull := g.pull(w, r)
	if pull == nil {
		return
	}
	var files []Object
	for _, name := range pull.Files[:min(len(pull.Files), 3000)] {
		file := Object{"filename": name}
		if previous := pull.Renamed[name]; previous != "" {
			file["previous_filename"] = previous
		}
		files = append(files, file)
	}
	reply(w, http.StatusOK, paged(w, r, files))
}
