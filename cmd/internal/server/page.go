package server

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/server/page"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
)

// servePage returns the handler for one of the pages.
func (s *Server) servePage(serve func(page.Site, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return s.requireToken(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(s.site(), w, r); err != nil {
			s.Log.Error("the page cannot be rendered", "error", err.Error())
			http.Error(w, "The page cannot be rendered.", http.StatusInternalServerError)
		}
	})
}

func serveTargetPage(site page.Site, w http.ResponseWriter, r *http.Request) error {
	return site.ServeTarget(w, r, r.PathValue("name"))
}

// site returns a snapshot of every target, for the pages.
func (s *Server) site() page.Site {
	vars, _ := s.Vars() // they were read a moment ago, and only the links need them
	web, site := github.WebAddress(vars), page.Site{Now: s.Clock.Now()}
	for _, t := range s.active() {
		v := s.view(t)
		site.Targets = append(site.Targets, page.Target{
			Name: v.Name, Report: *v.report, Summary: v.sentence(), Changes: v.changes,
			Since: v.Since, MayBeOlder: v.sinceMayBeOlder, CheckedAt: v.CheckedAt,
			Links: t.links(web),
			Notes: v.notes(site.Now), IsUnposted: v.postError != "" || v.gateError != "",
		})
	}
	return site
}

// links returns the links to a target's repository on the GitHub server at web, whether or not the target posts to it.
func (t *target) links(web string) reporters.Links {
	return reporters.Links{Server: web, Repository: cmp.Or(t.GitHubRepository, repositoryAt(t.Sources.Repo, web))}
}

// sentence is Summary with a capital letter, unless it starts with the name of its subject.
func (v View) sentence() string {
	summary := v.Summary()
	if summary == v.report.Headline() {
		return prose.Capitalize(summary)
	}
	return summary
}

// notes returns what a reader should know about the service's work on a target, beside its report.
func (v View) notes(now time.Time) (notes []string) {
	for _, failure := range slices.Compact([]string{v.postError, v.gateError}) {
		if failure != "" {
			notes = append(notes, "GitHub is not up to date: "+failure)
		}
	}
	if v.postDue.After(now) {
		notes = append(notes, "GitHub gets this result at "+prose.Timestamp(v.postDue)+", unless the result changes first.")
	}
	if v.isBehindBranch && v.Commit != v.tip {
		notes = append(notes, "The branch has since moved to "+evidence.Short(v.tip)+", which has not been verified yet.")
	}
	if len(v.rules.Ignored) > 0 {
		notes = append(notes, "Only the targets file may set "+strings.Join(v.rules.Ignored, ", ")+", so the repository's value is ignored.")
	}
	return notes
}
