package notify

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// skippingClock ends each pause at once, and moves its time on by the pause.
type skippingClock struct {
	clock.RealClock
	skipped time.Duration
}

func (c *skippingClock) Now() time.Time { return time.Now().Add(c.skipped) }

func (c *skippingClock) NewTimer(d time.Duration) clock.Timer {
	c.skipped += d
	return c.RealClock.NewTimer(0)
}

// fixture has a receiver, and the store that all its notifiers share.
type fixture struct {
	*testing.T
	standin.Webhook
	server   *httptest.Server
	url      string
	store    Store
	clock    skippingClock
	warnings []error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, store: FileStore{CacheDir: t.TempDir()}}
	f.server = httptest.NewServer(&f.Webhook)
	f.url = f.server.URL + "/services/canary"
	t.Cleanup(f.server.Close)
	return f
}

// notifier returns a notifier that remembers nothing, as in a new process.
func (f *fixture) notifier() *Notifier {
	return &Notifier{
		Webhooks: &Webhooks{}, Network: httpx.Network{Clock: &f.clock}.WithDefaults(), Store: f.store,
		URL: func() (string, error) { return f.url, nil }, Warn: func(err error) { f.warnings = append(f.warnings, err) },
	}
}

func eventOf(verdict verify.Verdict) Event {
	return NewEvent("prod", reportOf(verify.Finding{Check: verify.CheckLive, Verdict: verdict, Subject: "a/b"}), someLinks)
}

func never(error) bool { return false }

// tell tells each verdict from a new process.
func (f *fixture) tell(verdicts ...verify.Verdict) {
	f.Helper()
	for _, verdict := range verdicts {
		time.Sleep(2 * time.Millisecond) // a receipt's time is in milliseconds
		if _, err := f.notifier().Tell(f.Context(), eventOf(verdict), never); err != nil {
			f.Fatal(err)
		}
	}
}

func (f *fixture) expect(want string) {
	f.Helper()
	if got := f.Verdicts(); got != want {
		f.Fatalf("the receiver has %q, want %q", got, want)
	}
}

func TestEachChangeIsToldOnceAcrossProcesses(t *testing.T) {
	f := newFixture(t)
	f.tell(verify.Pass, verify.Warn, verify.Fail, verify.Fail, verify.Unknown, verify.Unknown, verify.Warn, verify.Pass, verify.Fail)
	f.expect("fail unknown warn fail")
	f.url += "/other"
	f.tell(verify.Fail, verify.Fail)
	f.expect("fail unknown warn fail fail")
}

func TestAnAlarmThatWasNotDeliveredIsSentByTheNextProcess(t *testing.T) {
	f := newFixture(t)
	f.Interrupt(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	if _, err := f.notifier().Tell(t.Context(), eventOf(verify.Fail), never); err == nil {
		t.Error("there was no error")
	}
	f.Interrupt(nil)
	f.tell(verify.Fail)
	f.expect("fail")
}

func TestAnOlderPassDoesNotClearANewerAlarm(t *testing.T) {
	f, slow := newFixture(t), eventOf(verify.Pass)
	f.tell(verify.Fail)
	if outcome, err := f.notifier().Tell(t.Context(), slow, never); err != nil || outcome.Settled {
		t.Errorf("got %+v and %v", outcome, err)
	}
	f.expect("fail")
}

// fixedStore always gives the same answer.
type fixedStore struct {
	text string
	err  error
}

func (s fixedStore) Load(context.Context, string) (string, error) { return s.text, s.err }
func (s fixedStore) Save(context.Context, string, string) error   { return s.err }

func TestABrokenStoreHoldsBackNoAlarm(t *testing.T) {
	fromTheFuture := Receipt{State: eventOf(verify.Fail).state, CheckedAt: time.Now().Add(time.Hour)}
	for _, store := range []fixedStore{{err: errors.New("down")}, {text: "Notified: the verd"}, {text: fromTheFuture.String()}} {
		f := newFixture(t)
		f.store = store
		n := f.notifier()
		for _, verdict := range []verify.Verdict{verify.Fail, verify.Fail, verify.Pass} {
			if outcome, err := n.Tell(t.Context(), eventOf(verdict), never); err != nil || outcome.Settled != (store.err == nil) {
				t.Errorf("%+v: got %+v and %v", store, outcome, err)
			}
		}
		f.expect("fail pass")
		if (len(f.warnings) > 0) != (store.err != nil) {
			t.Errorf("%+v: the warnings are %v", store, f.warnings)
		}
	}
}

func TestAStoredReceiptStaysReadable(t *testing.T) {
	const text = "Notified: the verdict fail of 2027-01-04T09:30:00.25Z was delivered (0a1b2c3d)"
	if got := parseReceipt(text + "\r\n"); got.Verdict != verify.Fail || got.Digest != "0a1b2c3d" || got.String() != text {
		t.Errorf("got %+v", got)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	f := newFixture(t)
	f.Interrupt(func(w http.ResponseWriter, _ *http.Request) {
		f.Interrupt(nil)
		w.Header().Set("Retry-After", "100")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if err := f.notifier().TellOnce(t.Context(), eventOf(verify.Fail), 0, nil); err != nil || f.clock.skipped < 90*time.Second {
		t.Errorf("got %v after %s", err, f.clock.skipped)
	}
	f.expect("fail")
}

func TestOneRunWaitsOutAShortOutage(t *testing.T) {
	for later, want := range map[verify.Verdict]string{verify.Pass: "", verify.Pending: "", verify.Fail: "fail", verify.Unknown: "unknown"} {
		f := newFixture(t)
		err := f.notifier().TellOnce(t.Context(), eventOf(verify.Unknown), time.Hour, func() Event { return eventOf(later) })
		if err != nil || f.clock.skipped != OutageGrace {
			t.Errorf("got %v after %s", err, f.clock.skipped)
		}
		f.expect(want)
	}
}

func TestNoErrorQuotesTheAddress(t *testing.T) {
	answer := func(status int, text string) func(*fixture) {
		return func(f *fixture) {
			f.Interrupt(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", f.url+"/moved")
				http.Error(w, text, status)
			})
		}
	}
	for want, breakIt := range map[string]func(*fixture){
		"410 Gone (channel_is_archived); check": answer(http.StatusGone, "channel_is_archived"),
		"404 Not Found; check":                  answer(http.StatusNotFound, "Cannot POST /services/canary"),
		"403 Forbidden; check":                  answer(http.StatusForbidden, "canary"),
		"redirects are not followed":            answer(http.StatusFound, ""),
		"the connection to the receiver failed": func(f *fixture) {
			f.Interrupt(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		},
		"--ca-file": func(f *fixture) {
			untrusted := httptest.NewTLSServer(&f.Webhook)
			f.Cleanup(untrusted.Close)
			f.url = untrusted.URL + "/canary"
		},
	} {
		f := newFixture(t)
		breakIt(f)
		_, err := f.notifier().Tell(t.Context(), eventOf(verify.Fail), never)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") || strings.Contains(err.Error(), "127.0") {
			t.Errorf("got %v, want %s", err, want)
		}
		if f.Attempts() > 1 {
			t.Errorf("%s: there were %d requests", want, f.Attempts())
		}
	}
}

func TestWhichAddressesAreAccepted(t *testing.T) {
	for address, want := range map[string]bool{
		"https://hooks.example.test/canary": true, "https://me:canary@a.test/": true, "http://127.0.0.1:80/canary": true,
		"http://relay.monitoring.svc:8080/canary": true, "http://relay.monitoring.svc.cluster.local/canary": true,
		"http://hooks.example.test/canary": false, "hooks.example.test/canary": false, "https://a.test/canary b": false,
		"https:///canary": false, "https://a.test/%zcanary": false, "ftp://a.test/canary": false,
	} {
		if err := CheckURL(address); (err == nil) != want || err != nil && strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
