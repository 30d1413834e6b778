package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// AuditEvent is the API server's record of one request.
type AuditEvent struct {
	Verb, RequestURI string
	User             struct{ Username string }
}

// ChartAccount is the service account of the chart's release, which is audited as the reader is.
const ChartAccount = "system:serviceaccount:verifier:rollcall"

// ReaderRequests returns each request that the reader has made.
func (c *ControlPlane) ReaderRequests() ([]AuditEvent, error) {
	log, err := os.ReadFile(c.file("audit.jsonl"))
	if err != nil {
		return nil, err
	}
	var events []AuditEvent
	for line := range strings.Lines(string(log)) {
		var event AuditEvent
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			return nil, fmt.Errorf("the audit log is damaged: %w", err)
		}
		events = append(events, event)
	}
	return events, nil
}

// CheckOnlyReads returns an error if the reader has done anything but read. It first makes a
// request as the reader and waits to see it, so that a log which records nothing cannot pass.
func (c *ControlPlane) CheckOnlyReads() error {
	const marker = "/api/v1/namespaces/kube-public"
	reader, err := connect(c.Reader)
	if err == nil {
		err = reader.discovery.RESTClient().Get().AbsPath(marker).Do(context.Background()).Error()
	}
	if err != nil {
		return err
	}
	var events []AuditEvent
	err = Eventually(func() (err error) {
		events, err = c.ReaderRequests()
		if err == nil && !slices.ContainsFunc(events, func(e AuditEvent) bool { return strings.HasPrefix(e.RequestURI, marker) }) {
			err = errors.New("the audit log does not record the reader's requests")
		}
		return err
	})
	for _, event := range events {
		if !slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
			err = errors.Join(err, fmt.Errorf("rollcall did more than read: %s %s", event.Verb, event.RequestURI))
		}
	}
	return err
}
