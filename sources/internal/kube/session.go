package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Session is what the requests of one read share: each cluster's discovery, and a record of what
// was seen, for a watch to resume from. It travels in the context, so that no stage can leave its
// requests out.
type Session struct {
	// mirror answers in place of the servers, if it is set.
	mirror *Mirror

	mutex   sync.Mutex
	clients map[*Connection]*Client
	// views is oldest first.
	views []*view
}

type sessionKey struct{}

// NewSession starts a read. earlier is the session of the read that it adds to, or nil. With a
// mirror, the read also keeps that session's discovery.
func NewSession(earlier *Session, mirror *Mirror) *Session {
	s := &Session{mirror: mirror, clients: map[*Connection]*Client{}, views: earlier.newestViews()}
	if earlier != nil && mirror != nil {
		earlier.mutex.Lock()
		defer earlier.mutex.Unlock()
		s.clients = maps.Clone(earlier.clients)
	}
	return s
}

// Attach returns a context whose requests belong to the session.
func (s *Session) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// Detached returns a context whose requests go to the server, and are never watched.
func Detached(ctx context.Context) context.Context { return (*Session)(nil).Attach(ctx) }

// sessionOf may return nil, which records nothing.
func sessionOf(ctx context.Context) *Session {
	s, _ := ctx.Value(sessionKey{}).(*Session)
	return s
}

// IsMirrored reports whether a mirror answers the context's requests.
func IsMirrored(ctx context.Context) bool {
	s := sessionOf(ctx)
	return s != nil && s.mirror != nil
}

func (s *Session) record(v *view) {
	if s == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.views = append(s.views, v)
}

// newestViews returns the last answer to each request, oldest first.
func (s *Session) newestViews() []*view {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var newest []*view
	// Lists across namespaces may send the same request and keep different parts of the answer.
	type identity struct {
		request
		parts string
	}
	seen := map[identity]bool{}
	for _, v := range slices.Backward(s.views) {
		if id := (identity{v.identity(), fmt.Sprint(v.parts)}); !seen[id] {
			seen[id], newest = true, append(newest, v)
		}
	}
	slices.Reverse(newest)
	return newest
}

// discovery returns the session's client for a connection. One that failed is not kept.
func (s *Session) discovery(connection *Connection, discover func() *Client) *Client {
	if s == nil {
		return discover()
	}
	s.mutex.Lock()
	client := s.clients[connection]
	s.mutex.Unlock()
	if client != nil {
		return client
	}
	client = discover()
	if client.Cluster.Problem == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.clients[connection] = client
	}
	return client
}

// resolve answers a request from what was read ahead, from the session's mirror, or else from the server.
func resolve(ctx context.Context, r request) ([]item, error) {
	for _, v := range viewsAhead(ctx) {
		if v.covers(r) {
			return v.answer(r), nil
		}
	}
	session := sessionOf(ctx)
	if IsMirrored(ctx) {
		return session.mirror.answer(ctx, r)
	}
	found, err := r.send(ctx)
	if err == nil && session != nil {
		session.record(newView(r, nil, found))
	}
	return found.items, err
}
