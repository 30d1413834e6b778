package fetch

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
)

func newClient(cacheDir string) *Client { return New(httpx.Network{}, nil, cacheDir, func(string) {}) }

func parse(t *testing.T, address string) *url.URL {
	parsed, err := url.Parse(address)
	lab.Must(t, err)
	return parsed
}

func TestWhatARestrictedClientTrusts(t *testing.T) {
	client := newClient("")
	client.Trust("git.test", "http://plain.test:8080")
	client.RecordAddress(parse(t, "oci://registry.test/charts/app"))
	client.RecordAddress(parse(t, "file:///srv/modules.git"))
	restricted := client.Restricted()
	restricted.RecordAddress(parse(t, "https://own.test/"))
	for address, want := range map[string]bool{
		"https://GIT.test:443/a": true, "ssh://git@git.test:2222/a": true, "http://git.test/a": false, "git://git.test/a": false,
		"https://git.test:8443/a": false, "https://git.test.other.test/a": false, "https://git.test@other.test/": false,
		"http://plain.test:8080/a": true, "https://registry.test/v2/": true, "https://own.test/": false,
		"file:///srv/modules.git": true, "file:///srv/other.git": false,
	} {
		if got := restricted.Trusts(parse(t, address)); got != want {
			t.Errorf("%s: trusted is %t", address, got)
		}
	}
	storage := parse(t, "https://storage.test/module.zip")
	if !restricted.Following(parse(t, "https://git.test"), storage).Trusts(storage) || restricted.Trusts(storage) ||
		restricted.Following(parse(t, "https://own.test"), storage).Trusts(storage) {
		t.Error("only a trusted server may name a host, and only for that one download")
	}
}

func TestTheCacheKeepsPrivateContentFromARestrictedClient(t *testing.T) {
	dir, address := t.TempDir(), parse(t, "https://private.test/module")
	newClient(dir).Store(address, "key", []byte("con"), []byte("tent"))
	other := newClient(dir)
	if _, found := other.Restricted().Cached(address, "key"); found {
		t.Error("a client that may not ask the host got its content")
	}
	other.Trust("private.test")
	if data, _ := other.Restricted().Cached(address, "key"); string(data) != "content" {
		t.Errorf("got %q", data)
	}
}

func TestWritersShareACacheAndAReaderNeverSeesPartOfAnEntry(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for writer := range byte(8) {
		writers.Go(func() {
			c := &cache{dir: dir}
			for range 20 {
				if err := c.store("key", bytes.Repeat([]byte{writer}, 1<<16)); err != nil {
					t.Error(err)
				}
				if data, found := c.load("key"); !found || bytes.Count(data, data[:1]) != 1<<16 {
					t.Error("an entry was missing or mixed")
				}
			}
		})
	}
	writers.Wait()
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("%d files were left", len(files))
	}
}

func TestPruningRemovesWhatWasUsedLongestAgoAndOnlyOurOwnFiles(t *testing.T) {
	c := &cache{dir: t.TempDir()}
	lab.Write(t, c.dir, lab.Files{"notes.txt": strings.Repeat("x", 5000)})
	for age, key := range []string{"new", "old", "used"} {
		lab.Must(t, c.store(key, make([]byte, 1000)))
		lab.Must(t, os.Chtimes(c.path(key), time.Time{}, time.Now().Add(-time.Duration(age+1)*time.Hour)))
	}
	c.load("used")
	c.prune(2500)
	kept := slices.DeleteFunc([]string{"new", "old", "used"}, func(key string) bool { _, found := c.load(key); return !found })
	if files, _ := os.ReadDir(c.dir); fmt.Sprint(kept) != "[new used]" || len(files) != 3 {
		t.Errorf("kept %v, in %d files", kept, len(files))
	}
}

func TestCredentialsStayWithTheirHostAndOutOfErrors(t *testing.T) {
	var leaked []string
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaked = slices.Concat(r.Header.Values("Authorization"), r.Header.Values("X-Token"), r.Header.Values("Referer"))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/canary-path?sig=canary-signed", http.StatusFound))
	defer server.Close()
	client := newClient("")
	address := parse(t, strings.Replace(server.URL, "//", "//me:canary-password@", 1)+"/canary?token=canary-token&ref=v1.0.0-beta")
	client.RecordAddress(address)
	_, err := client.Get(t.Context(), address, http.Header{"Authorization": {"Bearer canary-bearer"}, "X-Token": {"canary"}})
	if len(leaked) > 0 || !MayBeRefusal(err) || strings.Contains(err.Error(), "canary") {
		t.Errorf("the other host got %q, and the error is %v", leaked, err)
	}
	elsewhere.Close()
	client.Network.IdleTimeout = time.Second // which also shortens the pauses between attempts
	if _, err := client.Get(t.Context(), address, nil); err == nil || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
	if got := fmt.Sprint(client.Secrets()); got != "[canary-bearer canary-password canary-token]" {
		t.Errorf("the secrets are %s", got)
	}
}

func TestAHostThatNeverCompletesAConnectionIsAskedOnce(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer func() { _ = listener.Close() }()
	var stages []string
	var mutex sync.Mutex
	client := New(httpx.Network{}, nil, "", func(stage string) {
		mutex.Lock()
		defer mutex.Unlock()
		stages = append(stages, stage)
	})
	done := client.Announce("a chart")
	_, err = client.Get(t.Context(), parse(t, "https://"+listener.Addr().String()), nil)
	done()
	if err == nil || !strings.Contains(err.Error(), "no connection after 5s") {
		t.Errorf("got %v", err)
	}
	mutex.Lock()
	defer mutex.Unlock()
	if len(stages) < 2 || stages[0] != "downloading a chart" || !strings.HasPrefix(stages[1], "still downloading a chart") {
		t.Errorf("the progress was %q", stages)
	}
}
