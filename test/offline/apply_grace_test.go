package offline

import "testing"

func TestAPushWaitsForItsApplyWithinTheGrace(t *testing.T) {
	w, _ := healthy(t)
	drivenByCLI(w, run{})
	event(w, w.Merge("not yet applied", resettingBy(w, "false", "")).Merged, object{})
	w.Env["GITHUB_EVENT_NAME"], w.Env["GITHUB_REF_NAME"] = "push", "main"
	for grace, exit := range map[string]int{"30m": 3, "0": 1, "-1m": 2} {
		if result := w.Verify("--apply-grace=" + grace); result.Exit != exit {
			t.Errorf("with a grace of %s, want exit %d:\n%s", grace, exit, result)
		}
	}
}
