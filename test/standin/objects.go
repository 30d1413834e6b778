package standin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Objects answers gets and lists of Kubernetes objects, so that copies of a recording's objects can stand for a larger cluster.
// It applies label selectors and pages, and has no watches. Add the objects before the first request.
type Objects struct {
	// Tape answers what is not about namespaced objects, such as discovery.
	Tape *Tape

	// byResource holds the objects by the plural name of their resource.
	byResource map[string][]storedObject
}

type storedObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	whole    json.RawMessage
}

// Add stores an object, given as JSON. resource is a plural name, such as pods.
func (o *Objects) Add(resource, object string) error {
	stored := storedObject{whole: json.RawMessage(object)}
	if o.byResource == nil {
		o.byResource = map[string][]storedObject{}
	}
	err := json.Unmarshal(stored.whole, &stored)
	o.byResource[resource] = append(o.byResource[resource], stored)
	return err
}

var objectPath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/v[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

func (o *Objects) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts := objectPath.FindStringSubmatch(r.URL.Path)
	if _, isRecorded := o.Tape.Replies[keyOf(r)]; parts == nil || isRecorded && parts[1] == "" || r.URL.Query().Has("watch") {
		o.Tape.ServeHTTP(w, r)
		return
	}
	namespace, resource, name := parts[1], parts[2], parts[3]
	w.Header().Set("Content-Type", "application/json")
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		reply(w, http.StatusBadRequest, Object{"kind": "Status", "message": err.Error()})
		return
	}
	var found []any
	for _, each := range o.byResource[resource] {
		metadata := &each.Metadata
		switch {
		case cmp.Or(name, metadata.Name) != metadata.Name, cmp.Or(namespace, metadata.Namespace) != metadata.Namespace:
		case !selector.Matches(labels.Set(metadata.Labels)):
		case strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata"):
			found = append(found, each)
		default:
			found = append(found, each.whole)
		}
	}
	switch {
	case name == "":
		reply(w, http.StatusOK, listPage(r, found))
	case found == nil:
		reply(w, http.StatusNotFound, Object{"kind": "Status", "reason": "NotFound", "details": Object{"name": name}})
	default:
		reply(w, http.StatusOK, found[0])
	}
}

// listPage returns the page of a Kubernetes list that a request asks for.
func listPage(r *http.Request, items []any) Object {
	start := intParameter(r, "continue", 0)
	end := min(start+intParameter(r, "limit", len(items)), len(items))
	metadata := Object{"resourceVersion": "1"}
	if end < len(items) {
		metadata["continue"], metadata["remainingItemCount"] = strconv.Itoa(end), len(items)-end
	}
	return Object{"kind": "List", "apiVersion": "v1", "metadata": metadata, "items": append([]any{}, items[start:end]...)}
}
