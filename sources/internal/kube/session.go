package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Session records what the requests of one read have seen, so that a Watch can resume from there.
// It keeps names and resource versions, and no objects. The zero value is ready to use.
type Session struct {
	mutex sync.Mutex
	// views holds the newest answer to each request.
	views map[viewKey]*view
}

// viewKey includes a view's parts, because lists across namespaces may send the same request and keep
// different parts of the answer.
type viewKey struct {
	request
	parts string
}

// WithSession returns a client for the same discovery whose requests are recorded in the session.
// With nil they are not recorded, and so are never watched.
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

// resolve answers a request from what was read ahead, or else from the server.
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
