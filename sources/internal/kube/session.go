package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Session records what the requests of one read returned, so that a Watch can detect any change since then. It keeps
// names, labels and resource versions, but not the objects. The zero value is ready to use.
type Session struct {
	mutex sync.Mutex
	// views holds the newest answer to each request.
	views map[viewKey]*view
}

// viewKey identifies a view in a Session. It includes the view's parts, because two merged lists may send the same
// request and keep different objects from the reply.
type viewKey struct {
	request
	parts string
}

// WithSession returns a copy of the client that records its requests in a session. With a nil session, requests are not
// recorded, and their objects are therefore never watched.
func (c *Client) WithSession(session *Session) *Client {
	copied := *c
	copied.session = session
	return &copied
}

func (s *Session) record(seen *view) {
	if s == nil {
		return
	}
	key, metadata := viewKey{seen.request, fmt.Sprint(seen.parts)}, seen.metadataOnly()
	key.Cached = false
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.views == nil {
		s.views = map[viewKey]*view{}
	}
	s.views[key] = metadata
}

func (s *Session) recorded() []*view {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Values(s.views))
}

// resolve answers a request from a list that was read ahead if it can. Otherwise it asks the server, and records the
// reply.
func (c *Client) resolve(ctx context.Context, r request) ([]item, error) {
	for _, v := range c.readAhead {
		if v.covers(r) {
			return v.answer(r), nil
		}
	}
	found, err := r.send(ctx)
	if err == nil {
		c.session.record(newView(r, nil, found))
	}
	return found.items, err
}
