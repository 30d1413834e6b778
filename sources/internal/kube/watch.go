package kube

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// Watch waits for a change to what a read has seen. It keeps no object, only names and versions.
type Watch struct {
	views []*view
	// interval is how often it lists what it cannot watch.
	interval time.Duration
}

// Change is the first difference that a Watch found.
type Change struct {
	Cluster string
	// Object was added, changed or removed, unless Problem is set.
	Object evidence.Ref
	// Problem says what can no longer be read, and so may have changed.
	Problem *evidence.Problem
}

// NewWatch takes what a finished read has seen in some namespaces, of which "" is the cluster's scope.
func NewWatch(read *Session, inScope func(namespace string) bool) *Watch {
	w := &Watch{interval: activeInterval}
	for _, v := range read.newestViews() {
		// Events only explain what other objects show.
		if v.Resource == events {
			continue
		}
		if outline := v.outline(inScope); outline != nil {
			w.views = append(w.views, outline)
		}
	}
	return w
}

// outline returns a view of only metadata, and of only some namespaces. It is nil if none is left.
func (v *view) outline(inScope func(namespace string) bool) *view {
	outline := &view{request: v.identity(), version: v.version, parts: maps.Clone(v.parts), items: map[types.NamespacedName]item{}}
	outline.MetadataOnly, outline.decoder = true, decodeAs[metav1.PartialObjectMetadata]{}
	maps.DeleteFunc(outline.parts, func(namespace string, _ []labels.Selector) bool { return !inScope(namespace) })
	if len(outline.parts) == 0 && (v.parts != nil || !inScope(v.namespace())) {
		return nil
	}
	for key, object := range v.items {
		if outline.wants(object) {
			object.value = nil
			outline.items[key] = object
		}
	}
	return outline
}

// Wait returns at the first change since the read, or with the error that ended ctx. It leaves no
// request or goroutine behind, and a later call starts from the read again.
func (w *Watch) Wait(ctx context.Context) (Change, error) {
	watching, stop := context.WithCancel(ctx)
	first := make(chan Change, 1)
	report := func(change Change) {
		select {
		case first <- change:
		default:
		}
	}
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	for _, v := range w.views {
		group.Go(func() { w.follow(watching, v.clone(), report) })
	}
	select {
	case change := <-first:
		return change, nil
	case <-ctx.Done():
		return Change{}, context.Cause(ctx)
	}
}

// follow watches one view, and lists it at intervals for as long as it cannot.
func (w *Watch) follow(ctx context.Context, v *view, report func(Change)) {
	r, cluster := v.request, v.connection.Identity.Name
	// Nothing else could catch it here, and it would end every target in the process.
	defer func() {
		if recover() != nil {
			report(Change{Cluster: cluster, Problem: &evidence.Problem{Summary: "rollcall had an internal error while watching"}})
		}
	}()
	f := &follower{view: v, changed: func(key types.NamespacedName) {
		ref := evidence.Ref{Group: r.Resource.Group(), Kind: r.Resource.Kind, Namespace: key.Namespace, Name: key.Name}
		report(Change{Cluster: cluster, Object: ref})
	}}
	for refused := false; ; {
		refused = refused || isRefusal(f.follow(ctx))
		if httpx.Sleep(ctx, w.interval) != nil {
			return
		}
		if err := f.refresh(ctx, r); err != nil {
			if ctx.Err() == nil {
				report(Change{Cluster: cluster, Problem: evidence.AsProblem(r.explain(err))})
			}
			return
		}
	}
}
