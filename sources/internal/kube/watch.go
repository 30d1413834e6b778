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

// How often a kind is listed when the server does not let us watch it.
const (
	// awaitedListInterval leaves time for a full read within two seconds of a change.
	awaitedListInterval = 1250 * time.Millisecond
	defaultListInterval = 10 * time.Second
	// rareListInterval is for kinds that seldom have a say in when a wait ends.
	rareListInterval = 2 * time.Minute
)

// Watch waits for a change to what a read has seen. It sends nothing until it is waited on.
type Watch struct{ followers []follower }

// Change is the first difference that a Watch found.
type Change struct {
	Cluster string
	// Object was added, changed or removed, unless Problem is set.
	Object evidence.Ref
	// Problem says what can no longer be read, and so may have changed.
	Problem *evidence.Problem
}

// WatchAll watches everything that the session has seen except events, which only explain what other objects show.
func (s *Session) WatchAll() *Watch {
	w := &Watch{}
	for _, v := range s.recorded() {
		if v.Resource != events {
			w.followers = append(w.followers, follower{view: v, listInterval: defaultListInterval})
		}
	}
	return w
}

// WatchPending watches what the session has seen in some namespaces, of which "" is the cluster's scope.
// awaitedKinds are those of the objects that are pending, which are listed most often if they cannot be watched.
func (s *Session) WatchPending(namespaces sets.Set[string], awaitedKinds []string) *Watch {
	w := &Watch{}
	for _, v := range s.recorded() {
		f := follower{view: v.within(namespaces), listInterval: rareListInterval}
		if slices.Contains(awaitedKinds, v.Resource.Kind) {
			f.listInterval = awaitedListInterval
		} else if reportsProgress(v.Resource) {
			f.listInterval = defaultListInterval
		}
		if f.view != nil {
			w.followers = append(w.followers, f)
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

// Wait returns at the first change since the read, or with the error that ended ctx. It leaves no
// request or goroutine behind, and a later call starts from the read again.
func (w *Watch) Wait(ctx context.Context) (Change, error) {
	watching, stop := context.WithCancel(ctx)
	changes := make(chan Change, len(w.followers))
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	for _, f := range w.followers {
		group.Go(func() {
			// Nothing else could catch a panic here, and it would end every target in the process.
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
