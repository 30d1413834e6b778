package httpx

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"k8s.io/utils/lru"

	"github.com/rollcall/rollcall/internal/textfile"
)

const (
	// maxKeptReply limits the size of one cached body. A page of 100 pull requests is about 2 MiB.
	maxKeptReply = 4 * textfile.MiB
	// maxKeptBytes and maxKept limit the total size and the number of cached replies.
	maxKeptBytes = 32 * textfile.MiB
	maxKept      = 4096
)

// Replies caches the replies of APIs such as GitHub's, so that a request can be repeated with If-None-Match. Every
// request still goes to the server, and a cached reply is used only if the server answers 304. So a reply is never
// stale, and is never given to a credential that the server would refuse.
type Replies struct {
	observe func(api string, statusCode int)

	mutex sync.Mutex
	kept  *lru.Cache
	bytes int
}

type keptReply struct {
	header http.Header
	body   []byte
}

// NewReplies returns an empty cache. observe is called after every request, with the status 0 if there was no reply.
func NewReplies(observe func(api string, statusCode int)) *Replies {
	r := &Replies{observe: observe}
	r.kept = lru.NewWithEvictionFunc(maxKept, func(_ lru.Key, reply any) { r.bytes -= len(reply.(keptReply).body) })
	return r
}

// Conditional returns a copy of the network that sends conditional GET requests through its Replies cache, if it has
// one. api is the name that the cache's observer is given.
func (n Network) Conditional(api string) Network {
	replies, next := n.Replies, n.WithDefaults().Base
	if replies != nil {
		n.Base = Func(func(req *http.Request) (*http.Response, error) { return replies.exchange(api, next, req) })
	}
	return n
}

// exchange sends a request, with If-None-Match if an earlier reply is cached, and caches the new reply if it can.
func (r *Replies) exchange(api string, next http.RoundTripper, req *http.Request) (*http.Response, error) {
	// A GET with no credential is a download from a signed URL, which is not worth caching.
	cacheable := req.Method == http.MethodGet && req.Header.Get("Authorization") != ""
	key := req.URL.String() + " " + req.Header.Get("Accept")
	earlier, known := r.get(key)
	known = known && cacheable
	if known {
		req = req.Clone(req.Context())
		req.Header.Set("If-None-Match", earlier.header.Get("ETag"))
	}
	resp, err := next.RoundTrip(req)
	if err != nil {
		r.observe(api, 0)
		return nil, err
	}
	r.observe(api, resp.StatusCode)
	isJSON := strings.Contains(resp.Header.Get("Content-Type"), "json")
	switch {
	case known && resp.StatusCode == http.StatusNotModified:
		return earlier.renewedBy(resp), nil
	case cacheable && resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") != "" && isJSON:
		return r.keep(key, resp)
	}
	return resp, nil
}

// renewedBy turns a 304 into a 200 with the cached body. The headers of the 304, such as its date and rate limit,
// replace the cached ones.
func (k keptReply) renewedBy(resp *http.Response) *http.Response {
	_ = resp.Body.Close()
	header := k.header.Clone()
	maps.Copy(header, resp.Header)
	header.Del("Content-Length")
	resp.StatusCode, resp.Status, resp.Header = http.StatusOK, "200 OK", header
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(k.body)), int64(len(k.body))
	return resp
}

// keep caches a reply unless it is too large, and returns it with a body that can still be read from the start.
func (r *Replies) keep(key string, resp *http.Response) (*http.Response, error) {
	start, err := io.ReadAll(io.LimitReader(resp.Body, maxKeptReply))
	if err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	if len(start) < maxKeptReply {
		r.put(key, keptReply{header: resp.Header.Clone(), body: start})
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	return resp, nil
}

func (r *Replies) get(key string) (keptReply, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	found, known := r.kept.Get(key)
	reply, _ := found.(keptReply)
	return reply, known
}

func (r *Replies) put(key string, reply keptReply) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.kept.Remove(key)
	r.kept.Add(key, reply)
	r.bytes += len(reply.body)
	for r.bytes > maxKeptBytes {
		r.kept.RemoveOldest()
	}
}
