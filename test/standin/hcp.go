package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The one workspace that HCP serves, and the token that may read it.
const (
	Workspace   = "acme/platform"
	WorkspaceID = "ws-platform"
	HCPToken    = "canary-hcp.atlasv1.token"
)

// Run is a run of the workspace.
type Run struct {
	ID, Status, Message string
	// Commit is set for a run from a VCS connection, and Upload for one from the CLI.
	Commit string
	Upload []byte
	At     time.Time
	// ApplyStarted matters for a run that ended early.
	ApplyStarted, Speculative bool
	// Attributes are added to the run's own, as in {"refresh-only": true}.
	Attributes Object
}

// HCP is HCP Terraform with one workspace. Change its fields inside Update.
type HCP struct {
	// Settings are the workspace's attributes.
	Settings Object
	// Runs is oldest first.
	Runs        []*Run
	OldestFirst bool
	// Denied holds parts of paths that the token may not read.
	Denied []string
	// Archivist is another host, to which downloads redirect. It must never be sent the token.
	Archivist string
	// DirectLinks makes the state's link point at the archivist itself.
	DirectLinks bool
	// Variables and VariableSets are the attributes of each, a set's with its "vars". StateRun is the
	// run that wrote the current state.
	Variables, VariableSets []Object
	StateRun                string
	// Before is called, with the lock held, ahead of each request.
	Before func(*http.Request)

	// Token is the credential that is accepted.
	Token string
	// BasePath is where the API is, by default /api/v2.
	BasePath string
	// ETags answers conditional requests, which the API is not documented to do.
	ETags bool

	Leaks, Refusals int
	// Queued holds, for each run that the API was asked for, the resources that it is to replace.
	Queued [][]string

	guarded
	states  [][]byte
	written time.Time
	lists   []time.Time
}

// NewHCP returns a workspace that is connected to the branch main.
func NewHCP() *HCP {
	return &HCP{Token: HCPToken, Settings: Object{
		"name": "platform", "execution-mode": "remote", "working-directory": "infra", "file-triggers-enabled": true,
		"trigger-prefixes": []string{"charts", "modules"}, "vcs-repo": Object{"identifier": Repository, "branch": "main"},
	}}
}

// AddRun adds the newest run. By default it is applied, and later than every other.
func (h *HCP) AddRun(run Run) *Run {
	h.Update(func() {
		run.ID, run.Status = cmp.Or(run.ID, fmt.Sprintf("run-%d", len(h.Runs)+1)), cmp.Or(run.Status, "applied")
		if run.At.IsZero() {
			run.At = time.Now()
			for _, earlier := range h.Runs {
				if next := earlier.At.Add(time.Second); next.After(run.At) {
					run.At = next
				}
			}
		}
		h.Runs = append(h.Runs, &run)
	})
	return &run
}

// SetState adds a state version.
func (h *HCP) SetState(state []byte) { h.Update(func() { h.PushState(state) }) }

// PushState is SetState for callers that hold the lock.
func (h *HCP) PushState(state []byte) {
	h.states, h.written = append(h.states, state), time.Now().Add(-time.Hour)
}

func (h *HCP) fail(w http.ResponseWriter, code int) {
	reply(w, code, Object{"errors": []Object{{"status": strconv.Itoa(code), "title": strings.ToLower(http.StatusText(code))}}})
}

func (h *HCP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.Before != nil {
		h.Before(r)
	}
	if h.ETags && r.Method == http.MethodGet {
		serveConditionally(w, r, http.HandlerFunc(h.route), func() {})
	} else {
		h.route(w, r)
	}
}

func (h *HCP) route(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/vnd.api+json")
	w.Header().Set("X-RateLimit-Limit", "30")
	basePath := cmp.Or(h.BasePath, "/api/v2")
	path := strings.TrimPrefix(r.URL.Path, basePath)
	parts := append(strings.Split(path, "/"), "", "")
	run := slices.IndexFunc(h.Runs, func(run *Run) bool { return run.ID == strings.TrimPrefix(parts[2], "cv-") })
	switch {
	case parts[1] == "archive":
		h.archive(w, r, parts[2], run)
	case path == "/.well-known/terraform.json":
		reply(w, http.StatusOK, Object{"tfe.v2": basePath + "/"})
	case path == "/ping":
		w.WriteHeader(http.StatusNoContent)
	case r.Header.Get("Authorization") != "Bearer "+h.Token:
		h.fail(w, http.StatusUnauthorized)
	case r.Method == http.MethodPost && path == "/runs":
		h.queueRun(w, r)
	case r.Method != http.MethodGet, slices.ContainsFunc(h.Denied, func(part string) bool { return strings.Contains(path, part) }):
		h.fail(w, http.StatusNotFound)
	case path == "/organizations/acme/workspaces/platform", path == "/workspaces/"+WorkspaceID:
		h.workspace(w, r)
	case path == "/workspaces/"+WorkspaceID+"/runs":
		h.listRuns(w, r)
	case path == "/workspaces/"+WorkspaceID+"/vars":
		reply(w, http.StatusOK, Object{"data": variables("own", h.Variables)})
	case path == "/workspaces/"+WorkspaceID+"/varsets":
		h.listVariableSets(w, r)
	case parts[1] == "runs" && run >= 0:
		data, included := h.Runs[run].resources(r)
		reply(w, http.StatusOK, Object{"data": data, "included": included})
	case parts[1] == "configuration-versions" && run >= 0 && h.Runs[run].Upload != nil:
		http.Redirect(w, r, h.Archivist+"/archive/"+parts[2], http.StatusFound)
	case path == "/workspaces/"+WorkspaceID+"/current-state-version" && len(h.states) > 0:
		h.currentState(w, r)
	case strings.HasSuffix(path, "/hosted_state"):
		http.Redirect(w, r, h.Archivist+"/archive/"+parts[3], http.StatusFound)
	default:
		h.fail(w, http.StatusNotFound)
	}
}

func (h *HCP) workspace(w http.ResponseWriter, r *http.Request) {
	relationships, included := Object{"organization": related("organizations", "acme")}, []Object{}
	if len(h.states) > 0 {
		relationships["current-state-version"] = related("state-versions", fmt.Sprintf("sv-%d", len(h.states)))
	}
	for _, run := range slices.Backward(h.Runs) {
		if run.Speculative || run.Attributes["plan-only"] == true {
			continue
		}
		relationships["current-run"] = related("runs", run.ID)
		if r.URL.Query().Get("include") == "current_run" {
			included = append(included, Object{"type": "runs", "id": run.ID, "attributes": Object{"status": run.Status}})
		}
		break
	}
	data := Object{"type": "workspaces", "id": WorkspaceID, "attributes": h.Settings, "relationships": relationships}
	reply(w, http.StatusOK, Object{"data": data, "included": included})
}

func (h *HCP) queueRun(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Data struct {
			Attributes struct {
				Replace []string `json:"replace-addrs"`
			}
			Relationships struct {
				Workspace struct{ Data struct{ ID string } }
			}
		}
	}
	if r.Header.Get("Content-Type") != "application/vnd.api+json" || json.NewDecoder(r.Body).Decode(&request) != nil || request.Data.Relationships.Workspace.Data.ID != WorkspaceID {
		h.fail(w, http.StatusUnprocessableEntity)
		return
	}
	h.Queued = append(h.Queued, request.Data.Attributes.Replace)
	reply(w, http.StatusCreated, related("runs", "run-queued"))
}

func (h *HCP) archive(w http.ResponseWriter, r *http.Request, name string, run int) {
	if r.Header.Get("Authorization") != "" && strings.HasSuffix(h.Archivist, r.Host) {
		h.Leaks++
	}
	if serial, err := strconv.Atoi(strings.TrimPrefix(name, "sv-")); err == nil {
		_, _ = w.Write(h.states[serial-1])
	} else if run >= 0 {
		_, _ = w.Write(h.Runs[run].Upload)
	}
}

func (h *HCP) currentState(w http.ResponseWriter, r *http.Request) {
	id := fmt.Sprintf("sv-%d", len(h.states))
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	link := scheme + r.Host + "/api/state-versions/" + id + "/hosted_state"
	if h.DirectLinks {
		link = h.Archivist + "/archive/" + id
	}
	version := Object{"type": "state-versions", "id": id, "attributes": Object{
		"serial": len(h.states), "created-at": stamp(h.written), "hosted-state-download-url": link,
	}}
	if h.StateRun != "" {
		version["relationships"] = Object{"run": related("runs", h.StateRun)}
	}
	reply(w, http.StatusOK, Object{"data": version})
}

func (h *HCP) listRuns(w http.ResponseWriter, r *http.Request) {
	const perMinute = 30
	h.lists = slices.DeleteFunc(h.lists, func(at time.Time) bool { return time.Since(at) > time.Minute })
	if len(h.lists) >= perMinute {
		h.Refusals++
		w.Header().Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", (time.Minute-time.Since(h.lists[0])).Seconds()))
		reply(w, http.StatusTooManyRequests, Object{"errors": []Object{{"status": 429, "title": "Too many requests"}}})
		return
	}
	h.lists = append(h.lists, time.Now())
	runs := slices.DeleteFunc(slices.Clone(h.Runs), func(run *Run) bool { return run.Attributes["plan-only"] == true })
	if !h.OldestFirst {
		slices.Reverse(runs)
	}
	number := intParameter(r, "page[number]", 1)
	shown, pages := page(runs, number, min(intParameter(r, "page[size]", 20), 100))
	pagination := Object{"current-page": number, "total-pages": pages, "total-count": len(runs)}
	if number < pages {
		pagination["next-page"] = number + 1
	}
	data, included := []Object{}, []Object{}
	for _, run := range shown {
		one, more := run.resources(r)
		data, included = append(data, one), append(included, more...)
	}
	reply(w, http.StatusOK, Object{"data": data, "included": included, "meta": Object{"pagination": pagination}})
}

// ForgetRequests starts the run list's minute afresh, for tests that run rollcall many times.
func (h *HCP) ForgetRequests() { h.Update(func() { h.lists = nil }) }

// ForgetLists is ForgetRequests for callers that hold the lock.
func (h *HCP) ForgetLists() { h.lists = nil }

func related(kind, id string) Object { return Object{"data": Object{"type": kind, "id": id}} }

func (run *Run) resources(r *http.Request) (data Object, included []Object) {
	stamps := Object{}
	if run.ApplyStarted || run.Status == "applied" || run.Status == "applying" {
		stamps["applying-at"] = stamp(run.At)
	}
	attributes := Object{"status": run.Status, "message": run.Message, "created-at": stamp(run.At), "status-timestamps": stamps}
	maps.Copy(attributes, run.Attributes)
	data = Object{"type": "runs", "id": run.ID, "attributes": attributes, "relationships": Object{
		"workspace": related("workspaces", WorkspaceID), "configuration-version": related("configuration-versions", "cv-"+run.ID),
	}}
	configuration := Object{"type": "configuration-versions", "id": "cv-" + run.ID, "attributes": Object{"speculative": run.Speculative}}
	include := r.URL.Query().Get("include")
	switch {
	case run.Commit != "":
		configuration["relationships"] = Object{"ingress-attributes": related("ingress-attributes", "ia-"+run.ID)}
		if strings.Contains(include, "configuration_version.ingress_attributes") {
			included = append(included, Object{"type": "ingress-attributes", "id": "ia-" + run.ID, "attributes": Object{"commit-sha": run.Commit, "branch": "main"}})
		}
	// Whether an upload's relationship is null or absent is not documented, so both are served.
	case run.Upload == nil:
		configuration["relationships"] = Object{"ingress-attributes": Object{"data": nil}}
	}
	if strings.Contains(include, "configuration_version") {
		included = append(included, configuration)
	}
	return data, included
}
