package kube

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

var webPods = Query{Resource: pods, Namespace: "apps", Labels: "app in (web)"}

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

// waiting is a wait that has read the pods of web and of db with one list.
type waiting struct {
	*testing.T
	server *podServer
	client *Client
	read   *Session
	mirror *Mirror
}

func startWaiting(t *testing.T) *waiting {
	w := &waiting{T: t, read: NewSession(nil, nil)}
	w.server, w.client = newPodServer()
	w.server.write(watch.Added, "apps", "a", "web")
	w.server.write(watch.Added, "apps", "b", "db")
	both := Query{Resource: pods, Namespace: "apps", Labels: "app in (db,web)"}
	if _, err := List[corev1.Pod](w.read.Attach(t.Context()), w.client, both); err != nil {
		t.Fatal(err)
	}
	w.server.take()
	w.mirror = NewMirror(t.Context(), w.read)
	return w
}

func (w *waiting) round(awaited ...string) context.Context {
	synctest.Wait()
	w.mirror.BeginRound(awaited)
	return NewSession(w.read, w.mirror).Attach(w.Context())
}

// expect polls for web's pods, and checks the answer and the requests since the last check.
func (w *waiting) expect(ctx context.Context, want string, requests ...string) {
	w.Helper()
	found, err := List[corev1.Pod](ctx, w.client, webPods)
	synctest.Wait()
	if got, sent := namesOf(w.T, found, err), w.server.take(); got != want || !slices.Equal(sent, requests) {
		w.Errorf("got %q after %q, want %q after %q", got, sent, want, requests)
	}
}

func TestAMirrorFollowsAListWithOneWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.expect(w.round("Pod"), "a@1", "watch")
		time.Sleep(time.Minute)
		if len(w.mirror.Changed()) > 0 || !w.mirror.Watching() {
			t.Error("it is not quietly watching")
		}
		w.server.write(watch.Added, "apps", "c", "web")
		w.server.write(watch.Modified, "apps", "b", "web")
		w.server.write(watch.Deleted, "apps", "a", "web")
		<-w.mirror.Changed()
		w.expect(w.round("Pod"), "b@4 c@3")

		// The read itself is as it was.
		w.mirror = NewMirror(t.Context(), w.read)
		w.server.refuse(http.StatusForbidden, isWatchRequest)
		synctest.Wait()
		w.server.take()
		w.expect(w.round(), "a@1", "watch")
	})
}

func TestAMirrorListsAgainWhenItsVersionHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.server.write(watch.Deleted, "apps", "a", "web")
		w.server.update(func() { w.server.forgotten = 3 })
		_, _ = List[corev1.Pod](w.round(), w.client, webPods)
		<-w.mirror.Changed()
		w.expect(w.round(), "", "watch", "list", "watch")
	})
}

func TestAMirrorBacksOffWithoutTheRightToWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.server.refuse(http.StatusForbidden, isWatchRequest)
		w.expect(w.round(), "a@1", "watch")
		w.server.write(watch.Modified, "apps", "a", "web")
		time.Sleep(activeInterval - time.Second)
		w.expect(w.round("Deployment"), "a@1")
		time.Sleep(time.Second)
		w.expect(w.round("Deployment"), "a@3", "list")

		w.server.write(watch.Modified, "apps", "a", "web")
		awaited := w.round("Pod")
		w.expect(awaited, "a@4", "list")
		w.expect(awaited, "a@4")
		if w.mirror.Watching() {
			t.Error("it claims to be watching")
		}
	})
}

func TestAMirrorDoesNotCountOnWatchesThatEndAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.server.refuse(http.StatusOK, isWatchRequest)
		w.expect(w.round(), "a@1", "watch")
		w.server.write(watch.Modified, "apps", "a", "web")
		w.expect(w.round("Pod"), "a@3", "list")
	})
}

func TestAMirrorDoesNotHideAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.expect(w.round(), "a@1", "watch")
		w.server.refuse(http.StatusServiceUnavailable, func(*http.Request) bool { return true })
		<-w.mirror.Changed()
		if _, err := List[corev1.Pod](w.round("Pod"), w.client, webPods); err == nil {
			t.Error("a cluster that is down was answered for")
		}
		w.server.write(watch.Modified, "apps", "a", "web")
		w.server.refuse(0, isWatchRequest)
		time.Sleep(maxWatchPause)
		w.server.take()
		w.expect(w.round("Pod"), "a@3")
	})
}

func TestAMirrorTakesOnlyTheServersWordForAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.server.write(watch.Added, "apps", "relabelled", "other")
		for range 2 {
			for name, exists := range map[string]bool{"a": true, "relabelled": true, "gone": false} {
				if pod, err := Get[corev1.Pod](w.round(), w.client, webPods, name); err != nil || (pod != nil) != exists {
					t.Errorf("%s: got %v, %v", name, pod, err)
				}
			}
		}
		synctest.Wait()
		if sent := slices.Sorted(slices.Values(w.server.take())); strings.Join(sent, " ") != "get get list watch watch watch" {
			t.Errorf("it sent %q", sent)
		}
	})
}

func TestAMirrorRemembersARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		w.server.refuse(http.StatusForbidden, func(*http.Request) bool { return true })
		for range 3 {
			if _, err := List[corev1.Pod](w.round(), w.client, Query{Resource: pods}); !errors.Is(err, ErrForbidden) {
				t.Errorf("got %v", err)
			}
		}
		if sent := w.server.take(); len(sent) != 1 {
			t.Errorf("it sent %q", sent)
		}
	})
}
