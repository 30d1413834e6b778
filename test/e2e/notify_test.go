//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestTheFixInANotificationClearsIt(t *testing.T) {
	s, hook := scenario(t), &standin.Webhook{}
	s.Env["ROLLCALL_WORKSPACE"], s.Env["ROLLCALL_NOTIFY_URL"] = "acme/platform", s.Serve("webhook", hook)+"/canary"
	scheduled := []string{"--github", "--timeout", "1m", "--settle", "0s"}
	s.Deploy(lab.Release(`values = ["replicas: 2"]`))
	s.Verify(scheduled...).Is(0)
	s.Kubectl("scale", "deployment/app", "--replicas=1")
	s.Verify(scheduled...).Is(1, "field-changed")
	s.Verify(scheduled...).Is(1, "field-changed")
	if got := hook.Verdicts(); got != "fail" {
		t.Fatalf("the receiver has %q", got)
	}
	message := hook.Messages()[0]
	t.Log(message.Text)
	var body struct{ Rollcall notify.Event }
	lab.Must(t, json.Unmarshal([]byte(message.Body), &body))
	if drift := body.Rollcall.Drift; drift == nil || drift.Writer != "kubectl" || !strings.Contains(message.Text, "Written by kubectl.") {
		t.Fatalf("it does not name the writer: %s", message.Body)
	}
	for _, step := range body.Rollcall.Problems[0].Fix {
		if step.Language == "sh" {
			s.AsAdmin(func() { s.Exec("sh", "-ec", step.Text) })
		}
	}
	s.Verify(scheduled...).Is(0)
	if got := hook.Verdicts(); got != "fail pass" {
		t.Fatalf("the receiver has %q", got)
	}
	t.Log(hook.Messages()[1].Body)
}
