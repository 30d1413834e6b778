package kube

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// viewWatcher waits for the first change to one view. It sleeps on the real clock and not on the connection's clock,
// because it is waiting for the server.
type viewWatcher struct {
	view *view
	// listInterval is the time between lists while the view cannot be watched.
	listInterval time.Duration
}

// awaitChange returns the first change to the view. It uses a watch, and falls back to polling while the watch fails.
// Ignore its result if ctx has ended.
func (f *viewWatcher) awaitChange(ctx context.Context) Change {
	var changed *types.NamespacedName
	var err error
	for mayWatch := true; ctx.Err() == nil; {
		if mayWatch {
			changed, err = f.listAndWatch(ctx)
			mayWatch = !isRefusal(err)
		}
		if changed == nil && httpx.Sleep(ctx, clock.RealClock{}, f.listInterval) == nil {
			changed, err = f.list(ctx, f.view.request)
			if err != nil {
				return Change{Cluster: f.view.connection.Identity.Name, Problem: evidence.AsProblem(f.view.explain(err))}
			}
		}
		if changed != nil {
			resource := f.view.Resource
			ref := evidence.Ref{Group: resource.Group(), Kind: resource.Kind, Namespace: changed.Namespace, Name: changed.Name}
			return Change{Cluster: f.view.connection.Identity.Name, Object: ref}
		}
	}
	return Change{}
}

// isRefusal reports whether a watch failed permanently, so that there is no point in trying it again.
func isRefusal(err error) bool {
	failure, hasStatus := errors.AsType[*apierrors.StatusError](err)
	if !hasStatus {
		return false
	}
	code := int(failure.ErrStatus.Code)
	return code != http.StatusUnauthorized && !httpx.TransientStatus(code)
}

// listAndWatch returns the first object that changes, or an error. It lists before it watches if the view has no
// resource version to resume from, or if the server says that the version has expired.
func (f *viewWatcher) listAndWatch(ctx context.Context) (*types.NamespacedName, error) {
	// The rate limit prevents a tight loop if the server reports every resource version as expired.
	pace := rate.NewLimiter(rate.Every(time.Second), 2)
	for mustList := f.view.version == ""; ; mustList = true {
		if err := pace.Wait(ctx); err != nil {
			return nil, err
		}
		if mustList {
			changed, err := f.list(ctx, f.view.asList())
			if changed != nil || err != nil {
				return changed, err
			}
		}
		changed, err := f.watch(ctx)
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			return changed, err
		}
	}
}

// asList turns a get into a list of the one name. Unlike a get, a list can be watched, and has a resource version even
// if the object does not exist.
func (r request) asList() request {
	if r.name != "" {
		r.Labels, r.Fields, r.name = "", fields.OneTermEqualSelector("metadata.name", r.name).String(), ""
	}
	return r
}

// list requests the view's objects again, and returns one that was added, changed or removed. If there is none, it
// returns nil and updates the view, so that the next watch resumes from this reply.
func (f *viewWatcher) list(ctx context.Context, r request) (changed *types.NamespacedName, err error) {
	found, err := r.send(ctx)
	if err != nil {
		return nil, err
	}
	current := newView(f.view.request, f.view.parts, found)
	for key := range f.view.items {
		if _, remains := current.items[key]; !remains {
			return &key, nil
		}
	}
	for key, object := range current.items {
		if f.view.differsFrom(object) {
			return &key, nil
		}
	}
	f.view = current
	return changed, nil
}

// watch watches from the view's resource version, and returns the first object that changes, or an error.
func (f *viewWatcher) watch(ctx context.Context) (*types.NamespacedName, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	open := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		stream, err := f.view.asList().openWatch(ctx, options, stop)
		if err != nil {
			stop(err) // the caller lists instead, which also tells whether the cluster can still be read
		}
		return stream, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, f.view.version, &cache.ListWatch{WatchFuncWithContext: open})
	if err != nil {
		return nil, err
	}
	defer func() {
		watcher.Stop()
		<-watcher.Done()
	}()
	for event := range watcher.ResultChan() {
		metadata, isObject := event.Object.(*metav1.PartialObjectMetadata)
		if !isObject {
			return nil, apierrors.FromObject(event.Object)
		}
		object := itemOf(metadata, nil)
		_, inView := f.view.items[object.key]
		isGone := event.Type == watch.Deleted || !f.view.wants(object)
		if isGone && inView || !isGone && f.view.differsFrom(object) {
			return &object.key, nil
		}
	}
	return nil, context.Cause(ctx)
}

// differsFrom reports whether an object is new to the view, or has changed.
func (v *view) differsFrom(object item) bool {
	before, inView := v.items[object.key]
	// The kubelet rewrites a Node's status every few minutes, so a large cluster always has a Node that has just
	// changed. For Nodes, only a change of labels counts.
	isHeartbeat := v.Resource == nodes && maps.Equal(before.labels, object.labels)
	return !inView || before.version != object.version && !isHeartbeat
}

// openWatch starts a watch on the metadata of a list. It calls giveUp if the server does not respond within the idle
// timeout.
func (r request) openWatch(ctx context.Context, options metav1.ListOptions, giveUp context.CancelCauseFunc) (watch.Interface, error) {
	c := r.connection
	select {
	case c.opening <- struct{}{}:
		defer func() { <-c.opening }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer time.AfterFunc(c.idleTimeout, func() { giveUp(context.DeadlineExceeded) }).Stop()
	options.LabelSelector, options.FieldSelector = r.Labels, r.Fields
	return c.watches.Resource(r.Resource.gvr()).Namespace(r.namespace()).Watch(ctx, options)
}
