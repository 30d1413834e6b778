package reporters

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheDeprecatedFunctionsReadTheEnvironment(t *testing.T) {
	const link = "[workflow run](https://github.test/acme/infra/actions/runs/77)"
	report, summaryFile := stored(t), filepath.Join(t.TempDir(), "summary")
	for name, value := range map[string]string{
		"GITHUB_SERVER_URL": "https://github.test", "GITHUB_REPOSITORY": "acme/infra", "GITHUB_RUN_ID": "77",
		"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": summaryFile, "GITHUB_OUTPUT": "",
	} {
		t.Setenv(name, value)
	}

	var page, log strings.Builder
	if err := Markdown(&page, report, Links{}, Style{}); err != nil || strings.Contains(page.String(), "github.test") {
		t.Errorf("with no links: %v\n%s", err, &page)
	}
	if err := (Job{}).Write(&log, report); err != nil || log.Len() > 0 {
		t.Errorf("with no job: %v\n%s", err, &log)
	}
	if _, err := os.Stat(summaryFile); err == nil {
		t.Error("with no job, a summary was written")
	}

	if err := Markdown(&page, report); err != nil || !strings.Contains(page.String(), link) {
		t.Errorf("Markdown: %v\n%s", err, &page)
	}
	if err := Actions(&log, report); err != nil || !strings.HasPrefix(log.String(), "::error ") {
		t.Errorf("Actions: %v\n%s", err, &log)
	}
	if summary, err := os.ReadFile(summaryFile); !strings.Contains(string(summary), link) {
		t.Errorf("the summary: %v\n%s", err, summary)
	}
}
