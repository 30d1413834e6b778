package kube

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

func everywhere(string) bool { return true }

// synctest also fails a test that leaves a goroutine behind.
func TestAWatchNoticesAChangeWhateverTheServerAllows(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		expired bool
		within  time.Duration
	}{
		"a watch":            {},
		"an expired version": {expired: true},
		"no right to watch":  {status: http.StatusForbidden, within: activeInterval},
		"a busy server":      {status: http.StatusTooManyRequests, within: activeInterval},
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
			change, err := NewWatch(w.read, everywhere).Wait(t.Context())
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
		if change, err := NewWatch(w.read, everywhere).Wait(t.Context()); err != nil || change.Problem == nil {
			t.Errorf("got %+v, %v", change, err)
		}
	})
}

func TestAWatchEndsWithItsContextAndKeepsNoObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWaiting(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		watched := NewWatch(w.read, everywhere)
		if change, err := watched.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %+v, %v", change, err)
		}
		for _, v := range watched.views {
			for key, object := range v.items {
				if object.value != nil || !v.MetadataOnly {
					t.Errorf("it holds %s", key)
				}
			}
		}
	})
}
