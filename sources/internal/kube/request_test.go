package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	connection := New("test", &rest.Config{Host: server.URL}, httpx.Network{})
	return &Client{Connection: connection, Cluster: &connection.Identity, discovered: &discovered{}}
}

func TestOnlyTheAPIServersOwn404MeansAbsent(t *testing.T) {
	for body, absent := range map[string]bool{
		`{"kind": "Status", "reason": "NotFound", "details": {"name": "web"}}`:  true,
		`{"kind": "Status", "reason": "NotFound", "details": {"name": "apps"}}`: true,
		`{"kind": "Status", "reason": "NotFound", "details": {}}`:               false,
		`<html>No such page</html>`:                                             false,
	} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusNotFound) })
		object, err := Get[map[string]any](t.Context(), client, Query{Resource: ConfigMaps, Namespace: "apps"}, "web")
		if object != nil || (err == nil) != absent {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	for secondPage, want := range map[int][]int{http.StatusOK: {1, 2}, http.StatusGone: {7, 8, 9}, http.StatusForbidden: nil} {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			page := func(next, items string) {
				_, _ = fmt.Fprintf(w, `{"kind": "List", "metadata": {"continue": %q}, "items": %s}`, next, items)
			}
			query := r.URL.Query()
			switch {
			case !query.Has("limit"):
				page("", `[{"n": 7}, {"n": 8}, {"n": 9}]`)
			case !query.Has("continue"):
				page("more", `[{"n": 1}]`)
			case secondPage == http.StatusOK:
				page("", `[{"n": 2}]`)
			case secondPage == http.StatusGone:
				http.Error(w, `{"kind": "Status", "reason": "Expired"}`, secondPage)
			default:
				w.WriteHeader(secondPage)
			}
		})
		objects, err := List[map[string]any](t.Context(), client, Query{Resource: pods})
		var got []int
		for _, object := range objects {
			got = append(got, int(object["n"].(int64)))
		}
		if !slices.Equal(got, want) || errors.Is(err, ErrForbidden) != (want == nil) {
			t.Errorf("after a %d: got %v, %v", secondPage, got, err)
		}
	}
}

func TestNothingButAGetReachesTheCluster(t *testing.T) {
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the server got a %s", r.Method) })
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, client.base.String(), nil)
	resp, err := client.http.Do(req)
	if err == nil {
		_ = resp.Body.Close()
	}
	if !strings.Contains(fmt.Sprint(err), "only reads") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalNamesTheUserUnlessThatIsEveryone(t *testing.T) {
	refuse := func(user string) *evidence.Problem {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			message := fmt.Sprintf(`pods is forbidden: User %q cannot list resource "pods"`, user)
			http.Error(w, fmt.Sprintf(`{"kind": "Status", "reason": "Forbidden", "message": %q}`, message), http.StatusForbidden)
		})
		_, err := List[int](t.Context(), client, Query{Resource: pods, Namespace: "apps"})
		return evidence.AsProblem(err)
	}
	want := evidence.Permission{Cluster: "test", Namespace: "apps", Resource: "pods", User: `CORP\ann "b"`}
	if got := refuse(want.User).Denied; got == nil || *got != want {
		t.Errorf("got %+v", got)
	}
	if got := refuse("system:anonymous"); got.Denied != nil || !strings.Contains(got.Summary, "anonymous") {
		t.Errorf("got %+v", got)
	}
}
