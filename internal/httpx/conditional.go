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
	// A page of 100 pull requests is about 2 MiB.
	maxKeptReply = 4 * textfile.MiB
	maxKeptBytes = 32 * textfile.MiB
	maxKept      = 4096
)

// Replies keeps the answers of hosted APIs, so that a request can be sent again with If-None-Match.
// No answer is reused without asking, so none is stale, and none reaches a credential that the server
// would refuse.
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

// NewReplies tells observe of every exchange. A request that got no answer has the status 0.
func NewReplies(observe func(api string, statusCode int)) *Replies {
	r := &Replies{observe: observe}
	r.kept = lru.NewWithEvictionFunc(maxKept, func(_ lru.Key, reply any) { r.bytes -= len(reply.(keptReply).body) })
	return r
}

// Conditional returns the network for the named API. Its reads are conditional if the network has Replies.
func (n Network) Conditional(api string) Network {
	if replies, next := n.Replies, n.WithDefaults().Base; replies != nil {
		n.Base = Func(func(req *http.Request) (*http.Response, error) { return replies.exchange(api, next, req) })
	}
	return n
}

func (r *Replies) exchange(api string, next http.RoundTripper, req *http.Request) (*http.Response, error) {
	// What needs no credential is a download from a signed link.
	keeps := req.Method == http.MethodGet && req.Header.Get("Authorization") != ""
	key := req.URL.String() + " " + req.Header.Get("Accept")
	earlier, known := r.get(key)
	if known = known && keeps; known {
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
	case keeps && resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") != "" && isJSON:
		return r.keep(key, resp)
	}
	return resp, nil
}

// renewedBy turns a 304 into the answer that it stands for, with its own date and rate limit.
func (k keptReply) renewedBy(resp *http.Response) *http.Response {
	_ = resp.Body.Close()
	header := k.header.Clone()
	maps.Copy(header, resp.Header)
	header.Del("Content-Length")
	resp.StatusCode, resp.Status, resp.Header = http.StatusOK, "200 OK", header
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(k.body)), int64(len(k.body))
	return resp
}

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
	for r.bytes += len(reply.body); r.bytes > maxKeptBytes; {
		r.kept.RemoveOldest()
	}
}
