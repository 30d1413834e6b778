package kube

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

// waiting is a wait that has read the pods of web and of db with one list.
type waiting struct {
	server *podServer
	client *Client
	read   *Session
}

func startWaiting(t *testing.T) waiting {
	server, client := newPodServer()
	w := waiting{server: server, read: &Session{}}
	w.client = client.WithSession(w.read)
	server.write(watch.Added, "apps", "a", "web")
	server.write(watch.Added, "apps", "b", "db")
	if _, err := List[corev1.Pod](t.Context(), w.client, Query{Resource: pods, Namespace: "apps", Labels: "app in (db,web)"}); err != nil {
		t.Fatal(err)
	}
	server.take()
	return w
}

// synctest also fails a test that leaves a goroutine behind.
func TestAWatchNoticesAChangeWhateverTheServerAllows(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		expired bool
		within  time.Duration
	}{
		"a watch":                 {},
		"an expired version":      {expired: true},
		"no right to watch":       {status: http.StatusForbidden, within: defaultListInterval},
		"a proxy without watches": {status: http.StatusMethodNotAllowed, within: defaultListInterval},
		"a busy server":           {status: http.StatusTooManyRequests, within: defaultListInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := startWaiting(t)
			w.server.refuse(c.status, isWatchRequest)
			w.server.write(watch.Added, "apps", "stranger", "other")
			if c.expired {
				w.server.update(func() { w.server.forgotten = 3 })
			}
			const quiet = 61 * time.Second
			time.AfterFunc(quiet, func() { w.server.write(watch.Deleted, "apps", "b", "db") })
			started := time.Now()
			change, err := w.read.WatchAll().Wait(t.Context())
			if late := time.Since(started) - quiet; err != nil || change.Object.String() != "Pod/apps/b" || late < 0 || late > c.within {
				t.Errorf("%s: got %+v and %v, %s after the change", name, change, err, late)
			}
			if sent := w.server.take(); c.status == 0 && len(sent) > 3 || len(sent) > 15 {
				t.Errorf("%s: it sent %q", name, sent)
			}
		})
	}
}

func TestAWatchSaysWhenItHasGoneBlind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		time.AfterFunc(time.Minute, func() { w.server.refuse(http.StatusUnauthorized, func(*http.Request) bool { return true }) })
		if change, err := w.read.WatchAll().Wait(t.Context()); err != nil || change.Problem == nil {
			t.Errorf("got %+v, %v", change, err)
		}
	})
}

func TestAWatchEndsWithItsContextAndKeepsNoObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		watched := w.read.WatchAll()
		if change, err := watched.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %+v, %v", change, err)
		}
		for _, f := range watched.watchers {
			for key, object := range f.view.items {
				if object.value != nil || !f.view.MetadataOnly {
					t.Errorf("it holds %s", key)
				}
			}
		}
	})
}

func TestWithoutTheRightToWatchOnlyWhatIsAwaitedIsListedOften(t *testing.T) {
	for name, c := range map[string]struct {
		namespace, awaited string
		lists              int
	}{
		"an awaited kind":   {namespace: "apps", awaited: "Pod", lists: 48},
		"another kind":      {namespace: "apps", awaited: "Deployment", lists: 6},
		"another namespace": {namespace: "other", awaited: "Pod"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := startWaiting(t)
			w.server.refuse(http.StatusForbidden, isWatchRequest)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Second)
			defer cancel()
			change, err := w.read.WatchPending(sets.New(c.namespace), []string{c.awaited}).Wait(ctx)
			// The watch is asked for once.
			if sent := w.server.take(); err == nil || len(sent) != c.lists+min(c.lists, 1) {
				t.Errorf("%s: got %+v after %q", name, change, sent)
			}
		})
	}
}

func TestAWatchNoticesAnObjectThatWasAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		if pod, err := Get[corev1.Pod](t.Context(), w.client, Query{Resource: pods, Namespace: "apps"}, "late"); pod != nil || err != nil {
			t.Fatalf("got %v, %v", pod, err)
		}
		time.AfterFunc(time.Minute, func() { w.server.write(watch.Added, "apps", "late", "other") })
		if change, err := w.read.WatchAll().Wait(t.Context()); err != nil || change.Object.String() != "Pod/apps/late" {
			t.Errorf("got %+v, %v", change, err)
		}
	})
}
