package evidence

import "testing"

func TestTheLastEntryThatMatchesAFileDecides(t *testing.T) {
	paths := Paths{"!early", "infra/", "early", "charts/*/values.yaml", "!**/*.md", "!infra/docs", "infra/docs/read.md"}
	for file, want := range map[string]bool{
		"infra/main.tf": true, "early/a": true, "charts/app/values.yaml": true, "infra/docs/read.md": true,
		"infra/README.md": false, "infra/docs/a.tf": false, "infrastructure/main.tf": false, "charts/app/Chart.yaml": false,
	} {
		if paths.Has(file) != want {
			t.Errorf("%s: got %t", file, !want)
		}
	}
}
