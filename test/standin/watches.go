package standin

import (
	"fmt"
	"net/http"
	"strings"
)

// Watches stands before a recording, which is of one moment, and keeps its watches open.
type Watches struct {
	Next http.Handler

	guarded
	open     map[chan string]string
	versions int
}

// Touch tells the watches whose path ends in a resource that an object has changed, and returns their number.
func (s *Watches) Touch(resource, namespace, name string) (told int) {
	const format = `{"type":"MODIFIED","object":{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata",` +
		`"metadata":{"namespace":%q,"name":%q,"resourceVersion":"%d"}}}`
	s.Update(func() {
		s.versions++
		for events, path := range s.open {
			if strings.HasSuffix(path, "/"+resource) {
				select {
				case events <- fmt.Sprintf(format, namespace, name, 1_000_000+s.versions):
					told++
				default:
				}
			}
		}
	})
	return told
}

func (s *Watches) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !r.URL.Query().Has("watch") {
		s.Next.ServeHTTP(w, r)
		return
	}
	events := make(chan string, 1)
	s.Update(func() {
		if s.open == nil {
			s.open = map[chan string]string{}
		}
		s.open[events] = r.URL.Path
	})
	defer s.Update(func() { delete(s.open, events) })
	w.Header().Set("Content-Type", "application/json")
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event := <-events:
			_, _ = fmt.Fprintln(w, event)
		case <-r.Context().Done():
			return
		}
	}
}

// Count returns how many watches of a resource are open.
func (s *Watches) Count(resource string) (count int) {
	s.Update(func() {
		for _, path := range s.open {
			if strings.HasSuffix(path, "/"+resource) {
				count++
			}
		}
	})
	return count
}
