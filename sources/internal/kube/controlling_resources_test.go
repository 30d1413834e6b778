package kube

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

// catalogOf serves one kind in each group.
func catalogOf(kinds map[string]string) catalog {
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	for name, kind := range kinds {
		version := metav1.GroupVersionForDiscovery{GroupVersion: name + "/v1", Version: "v1"}
		groups = append(groups, &metav1.APIGroup{
			Name: name, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version,
		})
		lists = append(lists, &metav1.APIResourceList{
			GroupVersion: version.GroupVersion,
			APIResources: []metav1.APIResource{{Name: strings.ToLower(kind), Kind: kind, Namespaced: true}},
		})
	}
	return newCatalog(groups, lists)
}

func TestReadControllingResources(t *testing.T) {
	naming := func(target, statusWriter string) string {
		return fmt.Sprintf(`{"spec": {"targetRef": {"kind": "Deployment", "name": %q}}, "metadata":
			{"name": "x", "namespace": "apps", "managedFields": [{"manager": %q, "subresource": "status"}]}}`,
			target, statusWriter)
	}
	for name, c := range map[string]struct {
		manager string
		// items holds what a list of each kind brings.
		items   map[string]string
		refused func(path string) bool

		wantKind                 string
		wantNoneExist, wantError bool
		wantRequests             []string
		// wantAgain means that the next poll repeats them.
		wantAgain bool
	}{
		"a hand edit costs nothing":    {manager: "kubectl-edit"},
		"nor does the control plane's": {manager: "kube-controller-manager"},
		"the kind that it is named after comes first": {
			manager: "flagger", items: map[string]string{"canary": naming("web", "flagger")},
			wantKind: "Canary", wantRequests: []string{"canary"},
		},
		"none of that kind names the object": {
			manager: "flagger", items: map[string]string{"canary": naming("api", "flagger")},
			wantAgain: true, wantNoneExist: true, wantRequests: []string{"canary", "plan"},
		},
		"a kind whose status it writes": {
			manager: "manager", items: map[string]string{"plan": naming("web", "manager")},
			wantKind: "Plan", wantRequests: []string{"canary", "plan", "plan"},
		},
		"another controller's resource": {
			manager: "manager", items: map[string]string{"canary": naming("web", "flagger")},
			wantRequests: []string{"canary", "plan"},
		},
		"rights to one namespace": {
			manager: "flagger", items: map[string]string{"canary": naming("web", "flagger")},
			refused:  func(path string) bool { return !strings.Contains(path, "/namespaces/apps/") },
			wantKind: "Canary", wantRequests: []string{"canary", "canary"},
		},
		"no rights": {
			manager: "flagger", refused: func(string) bool { return true },
			wantAgain: true, wantError: true, wantRequests: []string{"canary", "canary", "plan", "plan"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var mutex sync.Mutex
			var requests []string
			client := serve(t, func(w http.ResponseWriter, r *http.Request) {
				mutex.Lock()
				defer mutex.Unlock()
				requests = append(requests, path.Base(r.URL.Path))
				if c.refused != nil && c.refused(r.URL.Path) {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				_, _ = fmt.Fprintf(w, `{"kind": "List", "items": [%s]}`, c.items[path.Base(r.URL.Path)])
			})
			client.catalog = catalogOf(map[string]string{"flagger.app": "Canary", "a.test": "Plan", "apps": "Deployment"})
			world := et.Healthy()
			world.Edit(et.Web, c.manager, "spec: {replicas: 0}")

			client.ReadControllingResources(t.Context(), []*evidence.Unit{world.App.Unit()})
			got := world.Live(et.Web).ControllingResources[c.manager]
			if got.Resource.Kind != c.wantKind || got.NoneExist != c.wantNoneExist || (got.Problem != nil) != c.wantError {
				t.Errorf("got %+v", got)
			}
			if slices.Sort(requests); !slices.Equal(requests, c.wantRequests) {
				t.Errorf("got the requests %v, want %v", requests, c.wantRequests)
			}

			requests = nil
			polled := et.Healthy()
			polled.Edit(et.Web, c.manager, "spec: {replicas: 0}")
			KeepControllingResources(world.App.Live, polled.App.Live)
			client.ReadControllingResources(t.Context(), []*evidence.Unit{polled.App.Unit()})
			again := polled.Live(et.Web).ControllingResources[c.manager]
			if again.Resource != got.Resource || (requests != nil) != c.wantAgain {
				t.Errorf("the next poll found %+v with the requests %v", again, requests)
			}
		})
	}
}
