package reporters

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/verify"
)

func diffOfTexts(want, got string) []string {
	return diffOf(verify.Finding{Changes: []verify.Change{{Path: "p", Kind: "changed", Want: want, Got: got}}}, shownChanges)
}

func numberedLines(n int) (text string) {
	for i := range n {
		text += fmt.Sprintf("key%d = v\n", i+1)
	}
	return text
}

func TestDiffs(t *testing.T) {
	long, kept := strings.Repeat("x", 500), strings.Repeat("x", contextRunes)
	file := numberedLines(100)
	for name, row := range map[string]struct{ want, got, diff string }{
		"late in a long value": {
			want: long + "1" + long, got: long + "2" + long,
			diff: `- p: "` + kept[1:] + "…" + kept + "1" + kept + "…\n" + `+ p: "` + kept[1:] + "…" + kept + "2" + kept + "…",
		},
		"late in a long line, below an added one": {
			want: "a\n" + long + "1\n", got: "a\nnew\n" + long + "2\n",
			diff: "! p:\n@@ line 1 @@\n    a\n-   " + kept + "…" + kept + "1\n+   new\n+   " + kept + "…" + kept + "2",
		},
		"two distant edits": {
			want: file, got: strings.NewReplacer("key3 = v", "key3 = w", "key90 = v\n", "").Replace(file),
			diff: "! p:\n@@ line 2 @@\n    key2 = v\n-   key3 = v\n+   key3 = w\n    key4 = v\n" +
				"@@ line 89 @@\n    key89 = v\n-   key90 = v\n    key91 = v",
		},
		"a no-break space":   {want: "a b", got: "a\u00a0b", diff: "- p: \"a b\"\n+ p: \"a\\u00a0b\""},
		"a zero-width space": {want: "ab", got: "a\u200bb", diff: "- p: \"ab\"\n+ p: \"a\\u200bb\""},
		"a Cyrillic letter":  {want: "prod", got: "pr\u043ed", diff: "- p: \"prod\"\n+ p: \"pr\\u043ed\""},
		"other scripts":      {want: "日本", got: "中国", diff: "- p: \"日本\"\n+ p: \"中国\""},
		"white space": {
			want: "a\nb\n  c\n", got: "a \nb\r\n\tc\n",
			diff: "! p:\n@@ line 1 @@\n-   a\n-   b\n-     c\n+   a\\u0020\n+   b\\r\n+   \\tc",
		},
		"the last newline": {
			want: "a\nb\n", got: "a\nb", diff: "! p:\n@@ line 1 @@\n    a\n-   b\n+   b (no newline at the end)",
		},
	} {
		if got := strings.Join(diffOfTexts(row.want, row.got), "\n"); got != row.diff {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, row.diff)
		}
	}
}

func TestEverySmallEditShows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	alphabet := []rune("aab  \t\u00a0\u200b\u0301é#[")
	for range 1000 {
		want := make([]rune, 1+random.IntN(600))
		for i := range want {
			if want[i] = alphabet[random.IntN(len(alphabet))]; random.IntN(200) == 0 {
				want[i] = '\n'
			}
		}
		got := slices.Insert(slices.Clone(want), random.IntN(len(want)), alphabet[random.IntN(len(alphabet))])
		sides := map[byte]string{}
		lines := diffOfTexts(string(want), string(got))
		for _, line := range lines {
			sides[line[0]] += escapeLogCommands(line[1:]) + "\n"
		}
		if sides['-'] == sides['+'] || strings.ContainsAny(strings.Join(lines, ""), "\t\u00a0\u200b\u0301") {
			t.Fatalf("%q and %q give\n%s", string(want), string(got), strings.Join(lines, "\n"))
		}
	}
}

func TestALongDiffIsCutAndSaysSo(t *testing.T) {
	file := numberedLines(2000)
	for _, got := range []string{strings.ReplaceAll(file, "0 = v", "0 = w"), strings.ReplaceAll(file, "v", "w")} {
		if lines := diffOfTexts(file, got); len(lines) > 30 || !strings.Contains(lines[len(lines)-1], "more") {
			t.Errorf("got %d lines, ending %q", len(lines), lines[len(lines)-1])
		}
	}
}
