package kube

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
)

// These intervals say how often a kind is polled when it cannot be watched.
const (
	// awaitedListInterval is for the kinds of the objects that are pending. It is short enough to notice a change and
	// finish a full read within two seconds.
	awaitedListInterval = 1250 * time.Millisecond
	defaultListInterval = 10 * time.Second
	// rareListInterval is for kinds whose changes seldom end a wait.
	rareListInterval = 2 * time.Minute
)

// Watch waits for a change to the objects that a read returned. It sends no request until Wait is called.
type Watch struct{ watchers []viewWatcher }

// Change is the first difference that a Watch found.
type Change struct {
	Cluster string
	// Object is the object that was added, changed or removed. It is not set if Problem is set.
	Object evidence.Ref
	// Problem is set if some objects could not be read again, so that they may have changed unnoticed.
	Problem *evidence.Problem
}

// WatchAll watches everything that the session recorded, except events. Events only explain a state that other objects
// show.
func (s *Session) WatchAll() *Watch {
	w := &Watch{}
	for _, v := range s.recorded() {
		if v.Resource != events {
			w.watchers = append(w.watchers, viewWatcher{view: v, listInterval: defaultListInterval})
		}
	}
	return w
}

// WatchPending watches what the session recorded in the given namespaces, where "" stands for cluster-scoped objects.
// awaitedKinds are the kinds of the pending objects. If they cannot be watched, they are polled more often than other
// kinds.
func (s *Session) WatchPending(namespaces sets.Set[string], awaitedKinds []string) *Watch {
	w := &Watch{}
	for _, v := range s.recorded() {
		f := viewWatcher{view: v.within(namespaces), listInterval: rareListInterval}
		if slices.Contains(awaitedKinds, v.Resource.Kind) {
			f.listInterval = awaitedListInterval
		} else if reportsProgress(v.Resource) {
			f.listInterval = defaultListInterval
		}
		if f.view != nil {
			w.watchers = append(w.watchers, f)
		}
	}
	return w
}

// reportsProgress reports whether a kind's status may say that a rollout has finished or failed.
func reportsProgress(resource Resource) bool {
	isCustom := schema.Builtin(resource.APIVersion, resource.Kind) == nil
	// A workload's revisions change only along with the workload.
	isRevision := resource == replicaSets || resource == controllerRevisions
	isWorkload := (resource.Group() == "apps" || resource.Group() == "batch") && !isRevision
	return resource == pods || resource == nodes || isWorkload || isCustom
}

// Wait returns the first change since the read, or the error that ended ctx. All its requests and goroutines have ended
// when it returns. Calling it again also reports changes since the read, not since the previous call.
func (w *Watch) Wait(ctx context.Context) (Change, error) {
	watching, stop := context.WithCancel(ctx)
	changes := make(chan Change, len(w.watchers))
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	for _, f := range w.watchers {
		group.Go(func() {
			// A panic in this goroutine would otherwise crash the process, and stop every other target of the service.
			defer func() {
				if recover() != nil {
					problem := &evidence.Problem{Summary: "rollcall had an internal error while watching"}
					changes <- Change{Cluster: f.view.connection.Identity.Name, Problem: problem}
				}
			}()
			change := f.awaitChange(watching)
			if watching.Err() == nil {
				changes <- change
			}
		})
	}
	select {
	case change := <-changes:
		return change, nil
	case <-ctx.Done():
		return Change{}, context.Cause(ctx)
	}
}
