// Package standin plays the hosted services that cannot run on loopback. Each is driven through
// the real client library, and enforces the paging, errors and limits that its service documents.
package standin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Object is a piece of JSON.
type Object = map[string]any

func reply(w http.ResponseWriter, code int, body any) {
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

// page returns one page of items, and the number of pages.
func page[T any](items []T, number, size int) ([]T, int) {
	start := min((number-1)*size, len(items))
	return items[start:min(start+size, len(items))], max((len(items)+size-1)/size, 1)
}

func intParameter(r *http.Request, name string, fallback int) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return cmp.Or(n, fallback)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// guarded is the lock of a server whose fields tests change.
type guarded struct{ mutex sync.Mutex }

// Update runs change with the server's lock held.
func (g *guarded) Update(change func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	change()
}
