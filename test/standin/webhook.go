package standin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Webhook stands in for one of Slack's incoming webhooks. It refuses a message that breaks Slack's documented limits.
type Webhook struct {
	mutex    sync.Mutex
	outage   http.HandlerFunc
	attempts int
	messages []Message
}

// Message is a message that a Webhook has accepted.
type Message struct {
	// Path is the path of the request, and Body its whole body.
	Path, Body string `json:"-"`
	Text       string
	Blocks     []struct {
		Type string
		Text struct {
			Type, Text string
			Verbatim   bool
		}
	}
	Rollcall struct{ ID, Target, Verdict string }
}

// Interrupt has a handler answer in the webhook's place, until it is called with nil.
func (h *Webhook) Interrupt(outage http.HandlerFunc) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.outage = outage
}

// Attempts counts the requests, whatever their answer was.
func (h *Webhook) Attempts() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.attempts
}

// Messages returns the accepted messages, oldest first.
func (h *Webhook) Messages() []Message {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.messages)
}

// Verdicts lists the verdict of each accepted message, as in "fail pass".
func (h *Webhook) Verdicts() string {
	var verdicts []string
	for _, message := range h.Messages() {
		verdicts = append(verdicts, message.Rollcall.Verdict)
	}
	return strings.Join(verdicts, " ")
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	h.attempts++
	outage := h.outage
	h.mutex.Unlock()
	body, err := io.ReadAll(r.Body)
	if outage != nil {
		outage(w, r)
		return
	}
	message, invalid := ParseMessage(body)
	if err != nil || invalid != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	message.Path = r.URL.Path
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.messages = append(h.messages, message)
	_, _ = io.WriteString(w, "ok")
}

// ParseMessage parses a request's body, and checks it against Slack's limits.
func ParseMessage(body []byte) (Message, error) {
	message := Message{Body: string(body)}
	if err := json.Unmarshal(body, &message); err != nil {
		return message, err
	}
	if message.Text == "" || len(message.Text) > 4000 || len(message.Blocks) > 50 {
		return message, fmt.Errorf("it has a text of %d bytes and %d blocks", len(message.Text), len(message.Blocks))
	}
	for _, block := range message.Blocks {
		length, limit := utf8.RuneCountInString(block.Text.Text), map[string]int{"header": 150, "section": 3000}[block.Type]
		switch {
		case length == 0 || length > limit:
			return message, fmt.Errorf("a %s block has %d characters", block.Type, length)
		case block.Text.Type != "plain_text" && (block.Type == "header" || block.Text.Type != "mrkdwn"):
			return message, errors.New("a block has the wrong type of text")
		}
	}
	return message, nil
}
