package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollcall/rollcall/internal/httpx"
)

// watchTimeout is how long the server is asked to keep a watch open. We resume it afterwards.
const watchTimeout = 5 * time.Minute

// shortestWatch is how long a watch with no events must last to show that there were none.
const shortestWatch = time.Second

var errEndedAtOnce = errors.New("the watch ended as soon as it began")

// follower keeps a view up to date. Its pauses are in real time, since it waits for the server.
type follower struct {
	// changed is told of each object that was added, changed or removed. It must not block.
	changed func(types.NamespacedName)

	mutex sync.Mutex
	view  *view
	// watching means that the server has accepted a watch, and that none has failed since.
	watching bool
}

// follow watches until ctx ends or a watch fails.
func (f *follower) follow(ctx context.Context) error {
	defer f.setWatching(false)
	// A proxy may end each watch at once.
	pace := rate.NewLimiter(rate.Every(time.Second), 2)
	for expired := false; ; {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		if expired || f.current().version == "" {
			if err := f.refresh(ctx, f.current().asList()); err != nil {
				return err
			}
		}
		began, version := time.Now(), f.current().version
		err := f.watch(ctx)
		if err == nil && time.Since(began) < shortestWatch && f.current().version == version {
			return errEndedAtOnce
		}
		expired = apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
		if err != nil && !expired {
			return err
		}
	}
}

// isRefusal reports whether a watch failed in a way that trying again will not mend.
func isRefusal(err error) bool {
	var failure *apierrors.StatusError
	if !errors.As(err, &failure) {
		return errors.Is(err, errNotKubernetes)
	}
	code := int(failure.ErrStatus.Code)
	return code != http.StatusUnauthorized && !httpx.TransientStatus(code)
}

// position is a view's request, with how far the view has got.
type position struct {
	request
	version string
}

func (f *follower) current() position {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return position{f.view.identity(), f.view.version}
}

func (f *follower) setWatching(watching bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.watching = watching
}

func (f *follower) isWatching() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.watching
}

// asList turns a get into a list, which can be watched and has a version even when it is empty.
func (r request) asList() request {
	if r.name != "" {
		r.Labels, r.Fields, r.name = "", fields.OneTermEqualSelector("metadata.name", r.name).String(), ""
	}
	return r
}

// refresh replaces the view's objects with the answer to its request, or to one that selects the same.
func (f *follower) refresh(ctx context.Context, r request) error {
	before := f.current().version
	found, err := r.send(ctx)
	if err != nil {
		return err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.view.version != before {
		return nil // a watch has begun meanwhile, and may be ahead of this answer
	}
	fresh := newView(f.view.request, f.view.parts, found)
	for key := range f.view.items {
		if _, remains := fresh.items[key]; !remains {
			f.remove(key)
		}
	}
	for _, object := range fresh.items {
		f.put(object)
	}
	f.view.version = found.version
	return nil
}

func (f *follower) remove(key types.NamespacedName) {
	if _, held := f.view.items[key]; held {
		delete(f.view.items, key)
		f.changed(key)
	}
}

func (f *follower) put(object item) {
	before, held := f.view.items[object.key]
	f.view.items[object.key] = object
	// Each Node's status is rewritten every few minutes, so in a large cluster one always is.
	isHeartbeat := f.view.Resource == nodes && maps.Equal(before.labels, object.labels)
	if !held || before.version != object.version && !isHeartbeat {
		f.changed(object.key)
	}
}

// watch applies the events of one watch. It returns nil when the server ends that.
func (f *follower) watch(ctx context.Context) error {
	from := f.current()
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+from.connection.idleTimeout)
	defer cancel()
	body, err := from.open(ctx, cancel)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	f.setWatching(true)
	limited := &io.LimitedReader{R: body}
	for events := json.NewDecoder(limited); ; {
		var event metav1.WatchEvent
		limited.N = httpx.MaxReply
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f.apply(event, from.decoder); err != nil {
			return err
		}
	}
}

func (f *follower) apply(event metav1.WatchEvent, decoder decoder) error {
	kind := watch.EventType(event.Type)
	if kind == watch.Error {
		var status metav1.Status
		_ = json.Unmarshal(event.Object.Raw, &status) // without a code, it is taken for a refusal
		return &apierrors.StatusError{ErrStatus: status}
	}
	object, err := decoder.object(event.Object.Raw)
	if err != nil || object.version == "" {
		return errNotKubernetes
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.view.version = object.version
	switch {
	case kind == watch.Bookmark:
	case kind == watch.Deleted || !f.view.wants(object):
		f.remove(object.key)
	default:
		f.put(object)
	}
	return nil
}

// open starts a watch from the position. It calls giveUp if the server does not begin to answer.
func (p position) open(ctx context.Context, giveUp func()) (io.ReadCloser, error) {
	c, r := p.connection, p.asList()
	select {
	case c.opening <- struct{}{}:
		defer func() { <-c.opening }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer time.AfterFunc(c.idleTimeout, giveUp).Stop()
	parameters := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {p.version},
		"timeoutSeconds": {strconv.Itoa(int(watchTimeout.Seconds()))},
	}
	for name, selector := range map[string]string{"labelSelector": r.Labels, "fieldSelector": r.Fields} {
		if selector != "" {
			parameters.Set(name, selector)
		}
	}
	resp, err := c.get(ctx, c.streams, r.path(), parameters, r.accept("PartialObjectMetadata"))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		_ = resp.Body.Close()
		return nil, errNotKubernetes
	}
	return resp.Body, nil
}
