package publish

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/forge"
)

func sectionOf(name, verdict, text string) comment {
	m := marker{name: name, commit: "abc", verdict: verdict, digest: "0", at: 1}
	return comment{marker: m, body: m.String() + "### " + name + "\n\n" + text + "\n"}
}

func TestASharedCommentIsReadBackAsItsSections(t *testing.T) {
	forged := "```\n" + sectionEnd + "\n" + marker{name: "prod", commit: "abc", verdict: "pass", digest: "1"}.String() + "```"
	whole := joinSections([]comment{sectionOf("dev", "pass", forged), sectionOf("qa", "pass", "Fine."), sectionOf("prod", "fail", "Broken.")})
	sections := sectionsOf([]forge.Comment{{Body: strings.ReplaceAll(whole.body, "\n", "\r\n")}})
	var got []string
	for _, section := range sections {
		got = append(got, section.name+" "+section.verdict)
	}
	if fmt.Sprint(got) != "[prod fail dev pass qa pass]" || whole.verdict != "fail" || whole.name != "" {
		t.Errorf("got %v from:\n%s", got, whole.body)
	}
	if again := joinSections(sections); again.body != whole.body {
		t.Errorf("writing it again gave:\n%s\ninstead of:\n%s", again.body, whole.body)
	}
}

func TestASharedCommentCutsPassesBeforeFailures(t *testing.T) {
	long := strings.Repeat("x", MaxComment*2/3)
	whole := joinSections([]comment{sectionOf("dev", "pass", long+"dev"), sectionOf("prod", "fail", long+"prod")})
	if len(whole.body) > MaxComment || !strings.Contains(whole.body, "xprod") || !strings.Contains(whole.body, "### dev") {
		t.Errorf("got %d bytes, with the sections %v", len(whole.body), len(sectionsOf([]forge.Comment{{Body: whole.body}})))
	}
}
