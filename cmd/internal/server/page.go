package server

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the page's template and style
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/forge/github"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/verify"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"short": evidence.Short,
		"clock": func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") },
	}).Parse(pageSource))

	// commentRenderer turns the Markdown of a pull request's comment into HTML for the page. It lets raw HTML through,
	// because the comment uses tags such as <details>, and has already escaped all text from outside.
	commentRenderer = goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(html.WithUnsafe()))
)

// pagePolicy returns the page's Content-Security-Policy, which lets it run no script and fetch nothing.
func pagePolicy() string {
	digest := sha256.Sum256([]byte(pageStyle))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) +
		"'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

// page is the data for page.html. Answer is its heading, which says whether the targets are in sync.
type page struct {
	Style   template.CSS
	Now     time.Time
	Verdict verify.Verdict
	Answer  string
	Counts  string
	Rows    []row
}

// row is one target on the page. Open means that its report is expanded from the start.
type row struct {
	View
	Age     string
	Open    bool
	Notes   []string
	Report  template.HTML
	Changes []verdictChange
}

func (s *Server) servePage(w http.ResponseWriter, _ *http.Request) {
	vars, _ := s.Vars() // they were read a moment ago, and only the links need them
	p := page{Style: template.CSS(pageStyle), Now: s.Clock.Now()}
	for _, t := range s.active() {
		links := reporters.Links{Server: github.WebAddress(vars), Repository: t.GitHubRepository}
		p.Rows = append(p.Rows, newRow(s.view(t), links, p.Now))
	}
	slices.SortStableFunc(p.Rows, func(a, b row) int { return slices.Index(verdicts, a.Verdict) - slices.Index(verdicts, b.Verdict) })
	p.fillHeader()
	var body bytes.Buffer
	if err := pageTemplate.Execute(&body, p); err != nil {
		s.Log.Error("the page cannot be rendered", "error", err.Error())
		http.Error(w, "The page cannot be rendered.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy())
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = body.WriteTo(w) // this fails only if the client has gone
}

// fillHeader fills in the page's overall verdict, its heading, and the count of each verdict. The rows must be sorted
// worst first.
func (p *page) fillHeader() {
	p.Verdict = p.Rows[0].Verdict
	// Expand a report only if it is the only one. Otherwise it would push the list of targets off the screen.
	p.Rows[0].Open = len(p.Rows) == 1
	switch p.Verdict {
	case verify.Fail:
		p.Answer = "Not in sync"
	case verify.Unknown:
		p.Answer = "Not known to be in sync"
	case verify.Pending:
		p.Answer = "Not in sync yet"
	default:
		p.Answer = "In sync everywhere"
	}
	var counts []string
	for _, verdict := range verdicts {
		matching := slices.DeleteFunc(slices.Clone(p.Rows), func(r row) bool { return r.Verdict != verdict })
		if len(matching) > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", len(matching), verdict))
		}
	}
	p.Counts = strings.Join(counts, " · ")
}

func newRow(v View, links reporters.Links, now time.Time) row {
	r := row{View: v, Age: "never", Changes: v.changes}
	if v.CheckedAt != nil {
		r.Age = duration.HumanDuration(max(now.Sub(*v.CheckedAt), 0)) + " ago"
		var rendered bytes.Buffer
		// Writing to memory cannot fail.
		_ = commentRenderer.Convert([]byte(reporters.Summarize(*v.report, links, publish.MaxComment).Markdown), &rendered)
		r.Report = template.HTML(rendered.String())
	}
	for _, failure := range slices.Compact([]string{v.postError, v.gateError}) {
		if failure != "" {
			r.Notes = append(r.Notes, "GitHub is not up to date: "+failure)
		}
	}
	if v.postDue.After(now) {
		wait := duration.HumanDuration(v.postDue.Sub(now))
		r.Notes = append(r.Notes, "GitHub gets this result in "+wait+", unless the result changes first.")
	}
	if len(v.rules.Ignored) > 0 {
		keys := strings.Join(v.rules.Ignored, ", ")
		r.Notes = append(r.Notes, "Only the targets file may set "+keys+", so the repository's value is ignored.")
	}
	return r
}

// Unposted reports whether a write to GitHub has failed, so that GitHub may not show what the row shows.
func (r row) Unposted() bool { return r.postError != "" || r.gateError != "" }
