package standin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The one repository that GitHub serves, and the token of its workflows.
const (
	Repository  = "acme/infra"
	GitHubToken = "ghs_canaryGitHubToken0001"
	Bot         = "github-actions[bot]"
)

// apiVersion is that of the REST API. From 2026-03-10 a pull request has no merge_commit_sha, without which a
// merged one would be taken for its head.
const apiVersion = "2022-11-28"

// Pull is a pull request. Merged is the commit that merging it put on Base.
type Pull struct {
	Number             int
	Head, Base, Merged string
	// Trunk is set on a layer of a stack, whose Base is the layer below.
	Trunk         string
	Files, Labels []string
	// Renamed maps a file in Files to its previous name.
	Renamed map[string]string
	Locked  bool
	// Fork means that the head is in another repository.
	Fork bool

	added time.Time
}

// Comment is a comment on a pull request.
type Comment struct {
	Pull         int
	Author, Body string
	Edits        int
	Deleted      bool
}

// Status is a commit status.
type Status struct {
	Commit, Context, State, Description string
	URL                                 string `json:"target_url"`
	At                                  time.Time
	// Creator is the login that posted it. Empty means Bot.
	Creator string `json:"-"`
}

// GitHub is GitHub with one repository. Change its fields inside Update.
type GitHub struct {
	// GitDir is the bare repository whose branches and files the API serves.
	GitDir   string
	Pulls    []*Pull
	Comments []*Comment
	// Statuses is oldest first.
	Statuses []Status
	ReadOnly bool
	Public   bool
	// EmptyLookups is how many times a commit's pull request is yet to be missing, as just after a merge.
	EmptyLookups int
	// Used counts requests against the hourly limit, and Refusals those that any limit turned away.
	Used, Refusals int
	// Queries counts GraphQL requests, which have a limit of their own. NoGraphQL refuses them all.
	Queries   int
	NoGraphQL bool
	// Token is the credential that is accepted, and Hourly its limit of requests. At first they are a workflow's.
	Token  string
	Hourly int
	// App, if set, can make tokens, each of which replaces Token.
	App *App
	// Unchanged counts the conditional requests that were answered with 304, which the hourly limit leaves out.
	Unchanged int

	guarded
	routes *http.ServeMux
	reset  time.Time
	writes []time.Time
}

// NewGitHub returns an empty repository.
func NewGitHub() *GitHub {
	g := &GitHub{Token: GitHubToken, Hourly: 1000, routes: http.NewServeMux()}
	for route, handler := range map[string]http.HandlerFunc{
		"GET /git/ref/heads/{branch...}": g.getBranchRef,
		"GET /contents/{path...}":        g.getFile,
		"GET /pulls":                     g.listPulls,
		"GET /pulls/{number}":            g.getPull,
		"GET /pulls/{number}/files":      g.listFiles,
		"GET /commits/{sha}/pulls":       g.pullsOfCommit,
		"GET /commits/{sha}/status":      g.combinedStatus,
		"GET /commits/{sha}/statuses":    g.listStatuses,
		"POST /statuses/{sha}":           g.createStatus,
		"GET /issues/{number}/comments":  g.listComments,
		"POST /issues/{number}/comments": g.createComment,
		"PATCH /issues/comments/{id}":    g.editComment,
		"DELETE /issues/comments/{id}":   g.deleteComment,
	} {
		g.routes.HandleFunc(strings.Replace(route, " ", " /repos/"+Repository, 1), handler)
	}
	g.routes.HandleFunc("GET /repos/"+Repository, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, Object{"full_name": Repository, "private": !g.Public, "default_branch": "main"})
	})
	g.routes.HandleFunc("GET /user", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusForbidden, notAccessible)
	})
	return g
}

const notAccessible = "Resource not accessible by integration"

func refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, Object{"message": message})
}

// AddPull adds a pull request against main, and returns it.
func (g *GitHub) AddPull(pull Pull) *Pull {
	g.Update(func() {
		pull.Number, pull.Base = len(g.Pulls)+1, cmp.Or(pull.Base, "main")
		pull.Head = cmp.Or(pull.Head, fmt.Sprintf("%040x", pull.Number))
		pull.added = time.Now()
		g.Pulls = append(g.Pulls, &pull)
	})
	return &pull
}

// History returns the statuses of a commit in one context, oldest first.
func (g *GitHub) History(commit, context string) (history []Status) {
	g.Update(func() {
		history = slices.DeleteFunc(slices.Clone(g.Statuses), func(s Status) bool {
			return s.Commit != commit || s.Context != context
		})
	})
	return history
}

// Status returns the newest status of a commit in one context, or the zero Status.
func (g *GitHub) Status(commit, context string) Status {
	history := append([]Status{{}}, g.History(commit, context)...)
	return history[len(history)-1]
}

// CommentsOn returns the comments that the bot has made on a pull request.
func (g *GitHub) CommentsOn(number int) (comments []Comment) {
	g.Update(func() {
		for _, comment := range g.Comments {
			if comment.Pull == number && comment.Author == g.login() && !comment.Deleted {
				comments = append(comments, *comment)
			}
		}
	})
	return comments
}

func (g *GitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case !slices.Contains([]string{"", apiVersion}, r.Header.Get("X-GitHub-Api-Version")):
		refuse(w, http.StatusBadRequest, "The stand-in has only version "+apiVersion)
	case g.App != nil && isAppRoute(r):
		g.serveApp(w, r)
	case r.Header.Get("Authorization") != "Bearer "+g.Token:
		refuse(w, http.StatusUnauthorized, "Bad credentials")
	case r.URL.Path == "/graphql":
		g.graphQL(w, r)
	case g.limited(w, r):
		g.Refusals++
	case g.ReadOnly && r.Method != http.MethodGet:
		refuse(w, http.StatusForbidden, notAccessible)
	case r.Method == http.MethodGet:
		serveConditionally(w, r, g.routes, func() {
			g.Used, g.Unchanged = g.Used-1, g.Unchanged+1
			w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(g.Hourly-g.Used))
		})
	default:
		g.routes.ServeHTTP(w, r)
	}
}

// limited applies the hourly limit, and 80 writes a minute and 500 an hour.
func (g *GitHub) limited(w http.ResponseWriter, r *http.Request) bool {
	const writesPerMinute, writesPerHour = 80, 500
	hourly := g.Hourly
	if now := time.Now(); now.After(g.reset) {
		if !g.reset.IsZero() {
			g.Used, g.Queries = 0, 0
		}
		g.reset = now.Add(time.Hour)
	}
	w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(g.reset.Unix(), 10))
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(hourly-g.Used-1, 0)))
	if g.Used >= hourly {
		refuse(w, http.StatusForbidden, "API rate limit exceeded for installation")
		return true
	}
	if g.Used++; r.Method == http.MethodGet {
		return false
	}
	for _, rule := range []struct {
		window time.Duration
		limit  int
	}{{window: time.Hour, limit: writesPerHour}, {window: time.Minute, limit: writesPerMinute}} {
		window, limit := rule.window, rule.limit
		if len(g.writes) >= limit && time.Since(g.writes[len(g.writes)-limit]) < window {
			w.Header().Set("Retry-After", strconv.Itoa(1+int((window-time.Since(g.writes[len(g.writes)-limit])).Seconds())))
			refuse(w, http.StatusTooManyRequests, "You have exceeded a secondary rate limit")
			return true
		}
	}
	g.writes = append(g.writes, time.Now())
	return false
}

func paged(w http.ResponseWriter, r *http.Request, items []Object) []Object {
	number := intParameter(r, "page", 1)
	shown, pages := page(items, number, min(intParameter(r, "per_page", 30), 100))
	if number < pages {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, number+1))
	}
	return append([]Object{}, shown...)
}

// SpendWrites counts writes by others against the secondary limits, as if made that long ago. Spend
// the oldest first.
func (g *GitHub) SpendWrites(count int, ago time.Duration) {
	g.Update(func() { g.writes = append(g.writes, slices.Repeat([]time.Time{time.Now().Add(-ago)}, count)...) })
}

// ForgetWrites starts the secondary limits afresh, for tests that run rollcall many times.
func (g *GitHub) ForgetWrites() { g.Update(func() { g.writes = nil }) }
