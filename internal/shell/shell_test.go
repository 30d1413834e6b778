package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheShellGetsTheWordsUnchanged(t *testing.T) {
	words := []string{"plain", "", "a b", "$(echo x)", "`echo x`", "it's", `x["k"]`, "*", "~", "a;b", "#c", `\`,
		"no\u00a0break", "\t\x1b\u202e", "###[x]", "日本"}
	if line := Join(words...); strings.ContainsAny(line, "\u00a0\t\x1b\u202e") || strings.Contains(line, "##[") {
		t.Errorf("a log would alter %q", line)
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+Join(words...)).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(out) != want {
		t.Fatalf("got %q, %v; want %q", out, err, want)
	}
}
