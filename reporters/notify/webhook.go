package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	// messageGap is the pause after each message, because Slack allows a webhook one message a second.
	messageGap = time.Second
	// maxRetryAfter is the longest wait that a receiver may ask for.
	maxRetryAfter = time.Hour
	// maxAnswer is how much of the receiver's answer is read.
	maxAnswer = 1024
)

// CheckURL refuses an address that messages cannot safely be sent to. The address is a secret, so no error of this
// package quotes any part of it.
func CheckURL(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") || strings.Contains(address, " "):
		return errors.New("it is not an address of the form https://HOST/PATH")
	case parsed.Scheme == "http" && !isNearby(parsed.Hostname()):
		return errors.New("it must use https; plain http is only for loopback, and for a Service named as NAME.NAMESPACE.svc")
	}
	return nil
}

// isNearby reports whether a host is this machine, or a Service of its cluster.
func isNearby(host string) bool {
	return httpx.Loopback(host) || strings.HasSuffix(strings.TrimSuffix(host, ".cluster.local"), ".svc")
}

// Webhooks sends messages. The notifiers of a process share one, so that together they keep to each receiver's rate
// limit. The zero value is ready to use.
type Webhooks struct {
	mutex     sync.Mutex
	receivers map[string]*receiver
}

type receiver struct {
	// turn holds a token while a message is being sent, and guards notBefore.
	turn      chan struct{}
	notBefore time.Time
}

func (w *Webhooks) receiverAt(address string) *receiver {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.receivers == nil {
		w.receivers = map[string]*receiver{}
	}
	if w.receivers[address] == nil {
		w.receivers[address] = &receiver{turn: make(chan struct{}, 1)}
	}
	return w.receivers[address]
}

// post makes one attempt to deliver a message, once the receiver is ready for it.
func (w *Webhooks) post(ctx context.Context, network httpx.Network, address string, body []byte) error {
	r := w.receiverAt(address)
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return errOutOfTime
	}
	if httpx.Sleep(ctx, network.Clock, r.notBefore.Sub(network.Clock.Now())) != nil {
		return errOutOfTime
	}
	ctx, cancel := context.WithTimeout(ctx, network.IdleTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return describeFailure(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "rollcall")
	// A redirect would give the message to another host, or turn it into a GET that succeeds without delivering it.
	client := http.Client{Transport: network.Base, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return describeFailure(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status alone decides
	if response.StatusCode/100 == 2 {
		r.notBefore = network.Clock.Now().Add(messageGap)
		return nil
	}
	wait, _ := httpx.RetryAfter(response, network.Clock)
	r.notBefore = network.Clock.Now().Add(min(wait, maxRetryAfter))
	refused := refusal{status: response.StatusCode}
	if code := strings.TrimSpace(string(answer)); errorCode.MatchString(code) && !strings.Contains(address, code) {
		refused.code = code
	}
	return refused
}

var errOutOfTime = errors.New("the time for sending it ran out")

// errorCode matches the answers with which Slack explains a refusal, such as channel_is_archived. Any other answer may
// quote the address, and is not shown.
var errorCode = regexp.MustCompile(`^[a-z_]{1,50}$`)

// refusal is an answer other than a success.
type refusal struct {
	status int
	code   string
}

func (r refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status)))
	if r.code != "" {
		text += " (" + r.code + ")"
	}
	switch {
	case r.status/100 == 3:
		text += "; redirects are not followed, so give the final address"
	case !httpx.TransientStatus(r.status) && !IsRejected(r):
		text += "; check that the webhook still exists"
	}
	return text
}

// IsRejected reports whether the receiver found fault with the message itself, so that it may accept another.
func IsRejected(err error) bool {
	refused, _ := errors.AsType[refusal](err)
	return refused.status == http.StatusBadRequest || refused.status == http.StatusRequestEntityTooLarge ||
		refused.status == http.StatusUnprocessableEntity
}

// describeFailure explains why a request got no answer. The original error names the address or its host.
func describeFailure(err error) error {
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the receiver's host name could not be looked up")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the receiver's certificate is not valid for its name, or its authority is missing from --ca-file")
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the receiver did not answer in time")
	}
	return errors.New("the connection to the receiver failed")
}
