package finding

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

const manualOpening = `# Finding codes

<!-- Generated from verify/internal/finding/codes*.go. To rewrite it, run: UPDATE=1 go test ./verify/internal/finding -->

Every finding has one of these codes. They are stable, so scripts and [ignore rules](configuration.md#rollcallyaml) can rely on them.
The verdict is the usual one for the code. Where it can be another, the meaning says when. [Checks](checks.md) explains the rules behind them.
`

func manualOfCodes() string {
	var page strings.Builder
	page.WriteString(manualOpening)
	for _, group := range codeGroups {
		fmt.Fprintf(&page, "\n## %s\n\n", group.title)
		if group.introduction != "" {
			page.WriteString(group.introduction + "\n\n")
		}
		page.WriteString("| Code | Verdict | Meaning | What to do |\n|---|---|---|---|\n")
		for _, entry := range group.entries {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", entry.Name, entry.Verdict, entry.meaning, cmp.Or(entry.remedy, "Nothing."))
		}
	}
	return page.String()
}

func TestTheManualsTableOfCodesIsCurrent(t *testing.T) {
	const name = "../../../docs/findings.md"
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(name, []byte(manualOfCodes()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(name); err != nil || string(page) != manualOfCodes() {
		t.Errorf("docs/findings.md is out of date (%v); UPDATE=1 go test ./verify/internal/finding rewrites it", err)
	}
}

func TestEveryCodeThatIsNotAPassSaysWhatToDo(t *testing.T) {
	seen := map[string]bool{}
	for _, group := range codeGroups {
		for _, entry := range group.entries {
			if entry.remedy == noRemedy && entry.Verdict != Pass && entry.Verdict != Skipped {
				t.Errorf("%s has no remedy", entry.Name)
			}
			if seen[entry.Name] {
				t.Errorf("%s is declared twice", entry.Name)
			}
			seen[entry.Name] = true
		}
	}
}
