// Package page renders the service's web pages from its reports: the list of targets, one target, and what runs where.
//
// Start with Site. Everything is rendered here, including the result of a filter, so the pages read without a script. script.js
// only fetches the same address again, and carries the differences into the open page.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

var (
	//go:embed *.html
	templateFiles embed.FS
	//go:embed style.css
	style string
	//go:embed script.js
	script string

	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{
			"short": evidence.Short, "capitalize": prose.Capitalize, "count": prose.Count, "timestamp": prose.Timestamp,
			"webAddress": webAddress, "diffClass": diffClass, "splitCode": splitCode, "base": path.Base,
		}).ParseFS(templateFiles, "*.html"))
	})

	// policy lets the page use its own style and script, and ask the service and nobody else.
	policy = "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

func hashSource(text string) string {
	digest := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// Site is what the pages show at one moment.
type Site struct {
	Now time.Time
	// Targets is in the order of the targets file.
	Targets []Target
}

// frame is the data for frame.html, which every page shares. Exactly one of its last four fields is set.
type frame struct {
	Style  template.CSS
	Script template.JS
	// Version changes with the style and the script, so that an open page can tell when it has to be loaded again.
	Version string
	// Root is the relative address of the first page. Links are relative, so that they work behind a proxy that adds a prefix.
	Root  string
	Now   time.Time
	Title string
	// Verdict is the worst of all targets. Answer says that in words, and Counts counts the targets by verdict.
	Verdict        verify.Verdict
	Answer, Counts string
	Filter         filter

	List     *targetList
	Target   *row
	Releases *releaseList
	// Missing is the name of a target that does not exist.
	Missing string
}

func (s Site) newFrame(r *http.Request) frame {
	f := frame{
		Style: template.CSS(style), Script: template.JS(script), Version: hashSource(policy), Now: s.Now, Filter: filterOf(r),
		Root: "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1),
	}
	var verdicts []verify.Verdict
	for _, t := range s.Targets {
		verdicts = append(verdicts, t.Report.Verdict)
	}
	slices.SortFunc(verdicts, reporters.CompareVerdicts)
	if len(verdicts) > 0 {
		f.Verdict = verdicts[0]
	}
	f.Answer, f.Counts = answerFor(f.Verdict), countVerdicts(verdicts)
	f.Title = f.Answer
	return f
}

func answerFor(worst verify.Verdict) string {
	switch worst {
	case verify.Pass, verify.Warn:
		return "In sync everywhere"
	case verify.Fail:
		return "Not in sync"
	case verify.Pending:
		return "Not in sync yet"
	default:
		return "Not known to be in sync"
	}
}

// countVerdicts returns a text such as "1 fail · 3 pass" for a sorted list.
func countVerdicts(sorted []verify.Verdict) string {
	count := map[verify.Verdict]int{}
	for _, verdict := range sorted {
		count[verdict]++
	}
	var counts []string
	for _, verdict := range slices.Compact(slices.Clone(sorted)) {
		counts = append(counts, fmt.Sprintf("%d %s", count[verdict], verdict))
	}
	return strings.Join(counts, " · ")
}

// ServeTargets sends the list of targets.
func (s Site) ServeTargets(w http.ResponseWriter, r *http.Request) error {
	f := s.newFrame(r)
	f.List = s.listTargets(f)
	return f.send(w, http.StatusOK)
}

// ServeTarget sends the page of one target.
func (s Site) ServeTarget(w http.ResponseWriter, r *http.Request, name string) error {
	f := s.newFrame(r)
	at := slices.IndexFunc(s.Targets, func(t Target) bool { return t.Name == name })
	if at < 0 {
		f.Title, f.Missing = "There is no such target", prose.Sanitize(name)
		return f.send(w, http.StatusNotFound)
	}
	f.Target = new(newRow(s.Targets[at], f))
	f.Title = name + ": " + f.Target.Report.Verdict.String()
	return f.send(w, http.StatusOK)
}

// ServeReleases sends the page that says what runs where.
func (s Site) ServeReleases(w http.ResponseWriter, r *http.Request) error {
	f := s.newFrame(r)
	f.Title, f.Releases = "What runs where", s.listReleases(f.Filter)
	return f.send(w, http.StatusOK)
}

// send writes nothing if it returns an error.
func (f frame) send(w http.ResponseWriter, status int) error {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, "frame.html", f); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // this fails only if the client has gone
	return nil
}

// filter is what the reader has asked to see.
type filter struct {
	// Text holds words, all of which must occur.
	Text            string
	OnlyDifferences bool
}

func filterOf(r *http.Request) filter {
	query := r.URL.Query()
	return filter{Text: query.Get("q"), OnlyDifferences: query.Has("differences")}
}

// matches reports whether each of the filter's words is in one of the texts, whatever its case.
func (f filter) matches(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Text)), func(word string) bool { return !strings.Contains(all, word) })
}
