package kube

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestAListAcrossNamespacesMustBeAllowedAndCheaper(t *testing.T) {
	for name, c := range map[string]struct {
		namespaces, strangers int
		selector              string
		forbidden             bool
		want                  []string
	}{
		"one namespace":         {namespaces: 1, selector: "app in (web)", want: []string{"list"}},
		"many":                  {namespaces: 5, strangers: 150, selector: "app in (web)", want: []string{"count", "across"}},
		"many in a big cluster": {namespaces: 5, strangers: 1000, selector: "app in (web)", want: []string{"count", "list"}},
		"a loose selector":      {namespaces: 5, strangers: 150, selector: "app=web", want: []string{"count", "list"}},
		"no right":              {namespaces: 5, selector: "app in (web)", forbidden: true, want: []string{"count", "list"}},
	} {
		server, client := newPodServer()
		var queries []Query
		for i := range c.namespaces {
			queries = append(queries, Query{Resource: pods, Namespace: fmt.Sprint("ours-", i), Labels: c.selector})
			server.write(watch.Added, queries[i].Namespace, "a", "web")
		}
		server.pods = append(server.pods, make([]corev1.Pod, c.strangers)...)
		server.refuse(http.StatusForbidden, func(r *http.Request) bool { return c.forbidden && r.URL.Path == "/api/v1/pods" })
		ahead := client.ReadAhead(t.Context(), PlanOf[corev1.Pod](queries))
		for _, query := range queries {
			if found, err := List[corev1.Pod](t.Context(), ahead, query); err != nil || len(found) != 1 || found[0].Namespace != query.Namespace {
				t.Errorf("%s: got %v, %v", name, found, err)
			}
		}
		if sent := slices.Compact(server.take()); !slices.Equal(sent, c.want) {
			t.Errorf("%s: it sent %q", name, sent)
		}
	}
}

func TestWhatWasReadAheadAnswersAsTheServerWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(prefix string, among int) string { return fmt.Sprint(prefix, random.IntN(among)) }
	randomQuery := func() Query {
		selectors := []string{"", "app", pick("app=v", 4), pick("app!=v", 4), In("app", []string{pick("v", 4), pick("v", 4)}), In("app", []string{pick("v", 4)})}
		return Query{Resource: pods, Namespace: pick("ns", 8), Labels: selectors[random.IntN(len(selectors))]}
	}
	spared := 0
	for range 10 {
		server, client := newPodServer()
		var planned []Query
		for range 30 {
			server.write(watch.Added, pick("ns", 8), pick("pod", 9), pick("v", 4))
			planned = append(planned, randomQuery())
		}
		ahead := client.ReadAhead(t.Context(), PlanOf[corev1.Pod](planned))
		for range 40 {
			query := randomQuery()
			direct, err := List[corev1.Pod](t.Context(), client, query)
			want := namesOf(t, direct, err)
			server.take()
			found, err := List[corev1.Pod](t.Context(), ahead, query)
			if got := namesOf(t, found, err); got != want {
				t.Fatalf("%+v: got %q, want %q", query, got, want)
			}
			if len(server.take()) == 0 {
				spared++
			}
		}
	}
	if spared < 40 {
		t.Errorf("only %d lists were answered from memory", spared)
	}
}

func namesOf(t *testing.T, found []corev1.Pod, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, pod := range found {
		names = append(names, pod.Name+"@"+pod.ResourceVersion)
	}
	return strings.Join(names, " ")
}
