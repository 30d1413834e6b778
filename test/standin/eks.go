package standin

import (
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

// EKS is the EKS API's node groups, for any cluster, and its add-ons. Change its fields inside Update.
type EKS struct {
	Groups []Object
	// Updates are those of every group. While it is nil, reading them is denied.
	Updates []Object
	Denied  bool
	// DeniedGroup names one that is listed, and may not be described.
	DeniedGroup string
	// Throttles is how many requests are yet to be refused for their rate.
	Throttles int
	Requests  int
	// Cluster is the description of any cluster.
	Cluster Object

	addonService
	guarded
}

// NodeGroup returns an active group that last changed a day ago.
func NodeGroup(name string, minimum, desired, maximum int) Object {
	return Object{
		"nodegroupName": name, "status": "ACTIVE", "version": "1.34", "modifiedAt": time.Now().Add(-24 * time.Hour).Unix(),
		"scalingConfig":  Object{"minSize": minimum, "desiredSize": desired, "maxSize": maximum},
		"launchTemplate": Object{"id": "lt-1", "version": "2"},
	}
}

func (e *EKS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.Requests++
	if strings.Contains(r.URL.Path, "/addons") || r.URL.Query().Has("addonName") {
		e.serveAddons(w, r)
		return
	}
	fail := func(code int, kind string) { reply(w, code, Object{"__type": kind, "message": kind}) }
	_, name, _ := strings.Cut(r.URL.Path, "/node-groups")
	switch e.Throttles--; {
	case e.Denied || e.DeniedGroup != "" && name == "/"+e.DeniedGroup || r.Method != http.MethodGet || !strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256"):
		fail(http.StatusForbidden, "AccessDeniedException")
	case e.Throttles >= 0:
		fail(http.StatusTooManyRequests, "ThrottlingException")
	case path.Dir(r.URL.Path) == "/clusters":
		reply(w, http.StatusOK, Object{"cluster": e.Cluster})
	case strings.Contains(r.URL.Path, "/updates"):
		e.serveUpdates(w, r)
	case name == "":
		// A page of one makes every cluster with two groups need paging.
		number := intParameter(r, "nextToken", 1)
		shown, pages := page(e.Groups, number, 1)
		list := Object{"nodegroups": []any{}}
		for _, group := range shown {
			list["nodegroups"] = []any{group["nodegroupName"]}
		}
		if number < pages {
			list["nextToken"] = strconv.Itoa(number + 1)
		}
		reply(w, http.StatusOK, list)
	default:
		for _, group := range e.Groups {
			if group["nodegroupName"] == name[1:] {
				reply(w, http.StatusOK, Object{"nodegroup": group})
				return
			}
		}
		fail(http.StatusNotFound, "ResourceNotFoundException")
	}
}

func (e *EKS) serveUpdates(w http.ResponseWriter, r *http.Request) {
	if e.Updates == nil {
		reply(w, http.StatusForbidden, Object{"__type": "AccessDeniedException"})
		return
	}
	ids := []any{}
	for _, update := range e.Updates {
		if update["id"] == path.Base(r.URL.Path) {
			reply(w, http.StatusOK, Object{"update": update})
			return
		}
		ids = append(ids, update["id"])
	}
	reply(w, http.StatusOK, Object{"updateIds": ids})
}
