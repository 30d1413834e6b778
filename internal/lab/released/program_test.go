package released

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/lab"
	"github.com/rollcall/rollcall/internal/lab/standin"
	"github.com/rollcall/rollcall/verify"
)

// world puts a world's variables in the process's environment, where the released names find them.
func world(t *testing.T, recording string) (*lab.World, string) {
	w := lab.NewWorld(t)
	commit := w.Replay(recording).Merged
	for _, name := range []string{"GITHUB_ACTIONS", "GITHUB_SHA", "GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"} {
		t.Setenv(name, "")
	}
	for name, value := range w.Env {
		t.Setenv(name, value)
	}
	return w, commit
}

func TestAProgramOfTheFirstReleaseStillWorks(t *testing.T) {
	w, commit := world(t, "incident-2-removed")
	var out strings.Builder
	report, announced, err := Verify(t.Context(), &out, filepath.Join(w.Checkout, "infra"), w.Env["ROLLCALL_TFC_ADDRESS"], standin.Workspace)
	if err != nil || report.Verdict != verify.Fail || announced != commit+" on main" {
		t.Fatalf("got %s for %q, and %v", report.Verdict, announced, err)
	}
	for _, want := range []string{
		"FAIL prod", `"code": "values-carried-over"`, "[commit](" + w.Env["GITHUB_SERVER_URL"], `type="values-carried-over"`,
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the reports lack %q:\n%s", want, &out)
		}
	}
}

func TestOptionsThatAreLeftOutHaveDefaults(t *testing.T) {
	w, _ := world(t, "incident-3-cured")
	if report, err := Check(t.Context(), 0, "platform/metrics"); err != nil || report.Verdict != verify.Pass {
		t.Errorf("got %+v, %v", report, err)
	}
	if _, err := Check(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "nothing to verify") {
		t.Errorf("the zero options gave %v", err)
	}
	w.Proxies["kube"].Inject("hung", 0, -1)
	if report, _ := Check(t.Context(), 50*time.Millisecond, "platform/metrics"); !strings.Contains(fmt.Sprint(report), "stopped answering for 50ms") {
		t.Errorf("Patience was not used: %+v", report)
	}
}
