package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/httpx"
)

// podServer serves pods from memory, so that synctest's clock can run a wait. It does on demand
// what a real server does rarely; the scenarios in the lab cover what it does always.
type podServer struct {
	mutex   sync.Mutex
	pods    []corev1.Pod
	history []podEvent
	// forgotten is the version up to which the history is gone.
	forgotten int
	// failure gives the status of an empty answer to a request, or 0.
	failure  func(*http.Request) int
	requests []string
	changed  chan struct{}
}

type podEvent struct {
	Type   watch.EventType `json:"type"`
	Object corev1.Pod      `json:"object"`
}

func newPodServer() (*podServer, *Client) {
	server := &podServer{changed: make(chan struct{}), failure: func(*http.Request) int { return 0 }}
	connection := New("test", &rest.Config{Host: "http://127.0.0.1", Transport: server}, httpx.Network{})
	return server, &Client{Connection: connection, Cluster: &connection.Identity, discovered: &discovered{}}
}

func (s *podServer) update(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// write records an event for a pod, which has the label app.
func (s *podServer) write(kind watch.EventType, namespace, name, app string) {
	s.update(func() {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: labels.Set{"app": app}, ResourceVersion: strconv.Itoa(len(s.history) + 1),
		}}
		s.history = append(s.history, podEvent{Type: kind, Object: pod})
		s.pods = slices.DeleteFunc(s.pods, func(p corev1.Pod) bool { return p.Namespace == namespace && p.Name == name })
		if kind != watch.Deleted {
			s.pods = append(s.pods, pod)
			slices.SortFunc(s.pods, func(a, b corev1.Pod) int { return strings.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name) })
		}
	})
}

func isWatchRequest(r *http.Request) bool { return r.URL.Query().Has("watch") }

func (s *podServer) refuse(code int, which func(*http.Request) bool) {
	s.update(func() {
		s.failure = func(r *http.Request) int {
			if which(r) {
				return code
			}
			return 0
		}
	})
}

// take returns the verbs of the requests since the last call. A list across namespaces is "across".
func (s *podServer) take() (verbs []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	verbs, s.requests = s.requests, nil
	return verbs
}

func selectedBy(r *http.Request, pod corev1.Pod) bool {
	query := r.URL.Query()
	byLabel, _ := labels.Parse(query.Get("labelSelector"))
	byName := fields.ParseSelectorOrDie(query.Get("fieldSelector"))
	inNamespace := r.URL.Path == "/api/v1/pods" || strings.Contains(r.URL.Path, "/"+pod.Namespace+"/")
	return inNamespace && byLabel.Matches(labels.Set(pod.Labels)) && byName.Matches(fields.Set{"metadata.name": pod.Name})
}

func (s *podServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	w, name, verb := httptest.NewRecorder(), path.Base(r.URL.Path), "list"
	w.Header().Set("Content-Type", "application/json")
	switch {
	case isWatchRequest(r):
		verb = "watch"
	case name != "pods":
		verb = "get"
	case r.URL.Query().Get("limit") == "1":
		verb = "count"
	case r.URL.Path == "/api/v1/pods":
		verb = "across"
	}
	s.requests = append(s.requests, verb)
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.history))}}
	list.Items = slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return !selectedBy(r, pod) })
	at := slices.IndexFunc(list.Items, func(pod corev1.Pod) bool { return pod.Name == name })
	switch {
	case s.failure(r) != 0:
		w.WriteHeader(s.failure(r))
	case verb == "watch":
		resp := w.Result()
		reader, writer := io.Pipe()
		resp.Body = reader
		go s.stream(r, writer)
		return resp, nil
	case verb == "get" && at < 0:
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprintf(w, `{"details": {"name": %q}}`, name)
	case verb == "get":
		_ = json.NewEncoder(w).Encode(list.Items[at])
	case verb == "count":
		list.Items, list.Continue, list.RemainingItemCount = list.Items[:1], "more", new(int64(len(list.Items)-1))
		fallthrough
	default:
		_ = json.NewEncoder(w).Encode(list)
	}
	return w.Result(), nil
}

// stream sends the events after the request's version. It ends as soon as the server would refuse the request.
func (s *podServer) stream(r *http.Request, w *io.PipeWriter) {
	defer func() { _ = w.CloseWithError(r.Context().Err()) }()
	for sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion")); ; {
		s.mutex.Lock()
		events, changed, expired, refused := s.history[sent:], s.changed, sent < s.forgotten, s.failure(r) != 0
		s.mutex.Unlock()
		if expired {
			_, _ = io.WriteString(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "code": 410, "reason": "Expired"}}`)
		}
		if expired || refused {
			return
		}
		for _, event := range events {
			if selectedBy(r, event.Object) {
				event.Object.TypeMeta = metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}
				_ = json.NewEncoder(w).Encode(event)
			}
		}
		sent += len(events)
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
