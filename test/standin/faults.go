package standin

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
)

// Fault is a way for a server to let its client down. A number is that HTTP status.
type Fault string

// Faults lists every fault.
var Faults = []Fault{"refused", "reset", "hung", "401", "403", "404", "410", "429", "500", "502", "503", "html", "cut", "second-page"}

// Proxy stands before a server and injects a fault into some of its requests.
type Proxy struct {
	mutex       sync.Mutex
	next        http.Handler
	fault       Fault
	only        func(*http.Request) bool
	skip, count int
	seen, hits  int
}

// Serve sets the server behind the proxy.
func (p *Proxy) Serve(next http.Handler) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.next = next
}

// Inject lets skip requests pass and then spoils count of them; a negative count is all.
func (p *Proxy) Inject(fault Fault, skip, count int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.fault, p.only, p.skip, p.count, p.seen, p.hits = fault, nil, skip, count, 0, 0
}

// InjectAt spoils every request that passes a test, and counts no other. With no fault it only counts.
func (p *Proxy) InjectAt(fault Fault, only func(*http.Request) bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.fault, p.only, p.skip, p.count, p.seen, p.hits = fault, only, 0, -1, 0, 0
}

// Counts returns how many requests came since Inject, and how many of them were spoilt.
func (p *Proxy) Counts() (seen, spoilt int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.seen, p.hits
}

const morePages = "injected"

// admit counts a request, and says who is to answer it and with which fault.
func (p *Proxy) admit(r *http.Request) (http.Handler, Fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.only != nil && !p.only(r) {
		return p.next, ""
	}
	p.seen++
	usedUp := p.count >= 0 && p.hits >= p.count
	if p.fault == "" || p.seen <= p.skip || usedUp {
		return p.next, ""
	}
	p.hits++
	return p.next, p.fault
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	next, fault := p.admit(r)
	if r.URL.Query().Get("continue") == morePages {
		fault = "410"
	}
	switch code, _ := strconv.Atoi(string(fault)); {
	case fault == "":
		next.ServeHTTP(w, r)
	case code != 0:
		reply(w, code, Object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"})
	case fault == "refused":
		reset(w)
	case fault == "hung":
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	case fault == "html":
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<html><body>Please sign in</body></html>")
	default:
		spoil(w, r, next, fault)
	}
}

// spoil damages a real answer.
func spoil(w http.ResponseWriter, r *http.Request, next http.Handler, fault Fault) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	maps.Copy(w.Header(), answer.Header())
	w.Header().Del("Content-Length")
	var list Object
	switch {
	case fault == "second-page" && json.Unmarshal(body, &list) == nil && list["items"] != nil && r.URL.Query().Has("limit"):
		list["items"], list["metadata"] = []Object{}, Object{"continue": morePages}
		reply(w, answer.Code, list)
	case fault == "second-page":
		reply(w, http.StatusBadGateway, Object{"message": "injected"})
	case fault == "cut":
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body[:len(body)/2])
	default:
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		reset(w)
	}
}

func reset(w http.ResponseWriter) {
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		if tcp, ok := connection.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
		_ = connection.Close()
	}
}
