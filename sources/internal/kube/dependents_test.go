package kube

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

// clusterOf serves Deployments, and Canaries if flagger is set. replies holds YAML or a status code,
// by the last element of a request's path. Any other list is empty.
func clusterOf(t *testing.T, flagger bool, replies map[string]any) (*Client, *atomic.Int64) {
	requests := &atomic.Int64{}
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body := et.YAML("kind: List")
		switch reply := replies[path.Base(r.URL.Path)].(type) {
		case int:
			w.WriteHeader(reply)
		case string:
			body = et.YAML(reply)
		}
		_ = json.NewEncoder(w).Encode(body)
	})
	served := []Resource{deployments}
	if flagger {
		served = append(served, Resource{APIVersion: "flagger.app/v1beta1", Kind: "Canary", Plural: "canaries"})
	}
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	for _, r := range served {
		version := metav1.GroupVersionForDiscovery{GroupVersion: r.APIVersion, Version: path.Base(r.APIVersion)}
		groups = append(groups, &metav1.APIGroup{Name: r.Group(), Versions: []metav1.GroupVersionForDiscovery{version}})
		lists = append(lists, &metav1.APIResourceList{
			GroupVersion: r.APIVersion, APIResources: []metav1.APIResource{{Name: r.Plural, Kind: r.Kind, Namespaced: true}},
		})
	}
	client.catalog = newCatalog(groups, lists)
	return client, requests
}

func existing(manifest string) unitObject {
	ref := et.RefOf(manifest)
	return createdByController(ref, &evidence.LiveObject{Body: et.YAML(manifest), Custom: strings.Contains(ref.Group, ".")})
}

func TestOrdinaryObjectsCostNoMoreRequests(t *testing.T) {
	client, requests := clusterOf(t, false, nil)
	client.readCreatedByControllers(t.Context(), []unitObject{
		existing(et.WebYAML),
		existing("{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}}"),
		existing("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}}"),
	})
	if requests.Load() != 0 {
		t.Errorf("got %d requests", requests.Load())
	}
}

func TestFindingAPrimary(t *testing.T) {
	const (
		canaries = "{kind: List, items: [{metadata: {name: web}, spec: {targetRef: {kind: Deployment, name: web}}}]}"
		primary  = `metadata: {name: web-primary,
			ownerReferences: [{apiVersion: flagger.app/v1beta1, kind: Canary, name: web, controller: true}]}`
	)
	for name, c := range map[string]struct {
		canaries, primary any
		found, problem    bool
	}{
		"by its Canary":               {canaries: canaries, primary: primary, found: true},
		"with no right to Canaries":   {canaries: http.StatusForbidden, primary: primary, found: true},
		"a namesake that none owns":   {canaries: http.StatusForbidden, primary: "metadata: {name: web-primary}"},
		"no Canary":                   {primary: primary},
		"Canaries cannot be listed":   {canaries: http.StatusNotImplemented, problem: true},
		"the primary cannot be asked": {canaries: canaries, primary: http.StatusNotImplemented, problem: true},
	} {
		client, _ := clusterOf(t, true, map[string]any{"canaries": c.canaries, "web-primary": c.primary})
		web := existing(et.WebYAML)
		found := client.readCreatedByControllers(t.Context(), []unitObject{web})
		got := web.live.Canary
		if (len(found) == 1) != c.found || (got.Value != nil) != c.found || (got.Problem != nil) != c.problem {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFindingDependents(t *testing.T) {
	owned := func(name, apiVersion, owner string) string {
		return "{metadata: {name: " + name + ", namespace: apps, uid: " + name +
			", ownerReferences: [{apiVersion: " + apiVersion + ", uid: " + owner + "}]}}"
	}
	list := func(items ...string) string { return "{kind: List, items: [" + strings.Join(items, ",") + "]}" }
	for name, c := range map[string]struct {
		replies          map[string]any
		workloads        int
		partial, problem bool
	}{
		"its own and not another's": {workloads: 1, replies: map[string]any{
			"deployments": list(owned("db", "example.test/v1", "root"), owned("other", "example.test/v1", "stranger")),
			"db":          owned("db", "example.test/v1", "root"),
		}},
		"owners in a cycle": {replies: map[string]any{
			"pods":        list(owned("pod", "apps/v1", "a")),
			"replicasets": list(owned("a", "apps/v1", "b"), owned("b", "apps/v1", "a")),
		}},
		"a list is forbidden": {partial: true, replies: map[string]any{"statefulsets": http.StatusForbidden}},
		"a list fails":        {problem: true, replies: map[string]any{"statefulsets": http.StatusNotImplemented}},
	} {
		client, _ := clusterOf(t, false, c.replies)
		widget := existing(et.With(et.WidgetYAML, "metadata: {uid: root}"))
		found := client.readCreatedByControllers(t.Context(), []unitObject{widget})
		got := widget.live.Dependents
		partial := got.Done && got.Value.Partial
		if len(found) != c.workloads || partial != c.partial || got.Done == c.problem {
			t.Errorf("%s: got %d workloads and %+v", name, len(found), got)
		}
	}
}
