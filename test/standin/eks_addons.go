package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// addonService is the EKS API's add-ons, for the cluster prod.
type addonService struct {
	// Addons is by name.
	Addons map[string]Object
	// Install writes an add-on's objects to its cluster. overwrite lets it take back edited fields.
	Install func(addon Object, overwrite bool) error
	// AddonsDenied refuses these calls alone, as for a role that may only read node groups.
	AddonsDenied bool
}

// Addon returns an active add-on that last changed a day ago.
func Addon(name, version string) Object {
	changed := time.Now().Add(-24 * time.Hour).Unix()
	return Object{
		"addonName": name, "addonVersion": version, "clusterName": "prod", "status": "ACTIVE",
		"addonArn":  "arn:aws:eks:eu-west-1:111111111111:addon/prod/" + name + "/1",
		"createdAt": changed, "modifiedAt": changed, "health": Object{"issues": []Object{}},
	}
}

func replyError(w http.ResponseWriter, code int, kind, message string) {
	w.Header().Set("X-Amzn-ErrorType", kind)
	reply(w, code, Object{"message": message})
}

// serveAddons answers /clusters/CLUSTER/addons[/NAME[/update]], and /clusters/CLUSTER/updates/ID for an add-on.
func (a *addonService) serveAddons(w http.ResponseWriter, r *http.Request) {
	parts := append(strings.Split(r.URL.Path, "/"), "")
	cluster, name := parts[2], parts[4]
	var request Object
	_ = json.NewDecoder(r.Body).Decode(&request) // a read has no body
	done := Object{"update": Object{"id": "update-1", "status": "Successful"}}
	switch {
	case a.AddonsDenied || !strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256"):
		replyError(w, http.StatusForbidden, "AccessDeniedException", "not authorized")
	case cluster != "prod":
		replyError(w, http.StatusNotFound, "ResourceNotFoundException", "no such cluster")
	case parts[3] == "updates":
		reply(w, http.StatusOK, done)
	case name == "" && r.Method == http.MethodGet:
		reply(w, http.StatusOK, Object{"addons": slices.Sorted(maps.Keys(a.Addons))})
	case name == "":
		name, _ = request["addonName"].(string)
		addon := Addon(name, "v1.0.0-eksbuild.1")
		a.write(w, addon, request, Object{"addon": addon})
	case a.Addons[name] == nil:
		replyError(w, http.StatusNotFound, "ResourceNotFoundException", "no such add-on")
	case r.Method == http.MethodPost:
		// An update that names no role leaves the add-on without one.
		delete(a.Addons[name], "serviceAccountRoleArn")
		a.write(w, a.Addons[name], request, done)
	case r.Method == http.MethodDelete:
		reply(w, http.StatusOK, Object{"addon": a.Addons[name]})
		delete(a.Addons, name)
	default:
		reply(w, http.StatusOK, Object{"addon": a.Addons[name]})
	}
}

func (a *addonService) write(w http.ResponseWriter, addon, request, answer Object) {
	for _, field := range []string{"addonVersion", "configurationValues", "serviceAccountRoleArn", "namespaceConfig"} {
		if value, given := request[field]; given {
			addon[field] = value
		}
	}
	if err := a.Install(addon, request["resolveConflicts"] == "OVERWRITE"); err != nil {
		replyError(w, http.StatusBadRequest, "InvalidRequestException", err.Error())
		return
	}
	if a.Addons == nil {
		a.Addons = map[string]Object{}
	}
	name, _ := addon["addonName"].(string)
	a.Addons[name], addon["modifiedAt"] = addon, time.Now().Unix()
	reply(w, http.StatusOK, answer)
}
