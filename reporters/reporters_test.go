package reporters

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/rollcall/rollcall/verify"
)

var formats = map[string]func(io.Writer, verify.Report) error{
	"report.json": JSON, "report.xml": JUnit,
	"report.md":  func(w io.Writer, report verify.Report) error { return Markdown(w, report, Links{}, Style{}) },
	"report.txt": func(w io.Writer, report verify.Report) error { return Text(w, report, Style{Verbose: true}) },
}

func golden(name string) string { return filepath.Join("..", "testdata", "golden", name) }

func stored(t *testing.T) (report verify.Report) {
	data, err := os.ReadFile(golden("report.json"))
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func write(t *testing.T, format string, report verify.Report) string {
	var out bytes.Buffer
	if err := formats[format](&out, report); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// report.json is both input and output, so this also keeps version 1 reports readable.
func TestEachFormat(t *testing.T) {
	report := stored(t)
	for name := range formats {
		got := write(t, name, report)
		if os.Getenv("UPDATE") != "" {
			_ = os.WriteFile(golden(name), []byte(got), 0o600)
		}
		if want, _ := os.ReadFile(golden(name)); got != string(want) {
			t.Errorf("%s differs; UPDATE=1 rewrites it:\n%s", name, got)
		}
	}
}

func TestColourIsOnlyColour(t *testing.T) {
	var coloured bytes.Buffer
	if err := Text(&coloured, stored(t), Style{Color: true, Verbose: true}); err != nil {
		t.Fatal(err)
	}
	plain := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured.String(), "")
	if plain == coloured.String() || plain != write(t, "report.txt", stored(t)) {
		t.Errorf("got %q", coloured.String())
	}
}

const hostile = "::error::x ##[error]x <img src=x> </details> @everyone " +
	"[a](http://evil.test) ![b](c) www.evil.test **b** _i_ | ``` $(id)"

func TestTextFromOutsideStaysText(t *testing.T) {
	report := stored(t)
	value := hostile + "\x1b[2J\u009b\u202e\n::stop-commands::x\n```\n<script>\n"
	report.Clusters[0].Name = hostile
	report.Findings = verify.Findings{{
		Check: "live", Code: "field-changed", Verdict: verify.Fail, Subject: hostile, Summary: hostile,
		Details: []string{hostile, "```"}, Notes: []string{hostile},
		Remedy: hostile + "\n  echo '" + hostile + "'", URL: "javascript:alert(1)",
		Location: &verify.Location{File: hostile}, Table: [][]string{{"a"}, {hostile}},
		Changes: []verify.Change{
			{Path: hostile, Kind: "changed", Want: "a\nb\nc\n", Got: value, Manager: hostile},
			{Path: "p", Kind: "added", Got: value},
		},
	}}
	report.Findings = append(report.Findings, report.Findings[0])
	report.Change = &verify.CommitChange{Summary: hostile, Releases: []verify.ChangedRelease{{
		Subject: hostile, Kind: "changed", Status: "live", Notes: []string{hostile},
		Chart: &verify.ChartChange{From: hostile, To: "2", ToApp: hostile, Unpinned: true, Subcharts: []verify.ChartChange{{Name: hostile}}},
		Parts: []verify.ChangedPart{
			{Object: hostile, Path: hostile, Kind: "changed", Before: "`", After: "\x1b\n" + value},
			{Object: hostile, Path: "spec.image", Kind: "changed", Before: "`", After: value, Impact: verify.ImpactImage, Pods: "replaced"},
			{Object: "Role/" + hostile, Kind: "added", Impact: verify.ImpactPermissions},
			{Object: "Role/other/" + hostile, Kind: "added", Impact: verify.ImpactPermissions},
		},
	}}}
	// The releases after the first few are collapsed, under a title that has their chart's versions.
	report.Change.Releases = slices.Repeat(report.Change.Releases, shownReleases+1)
	command := regexp.MustCompile(`(?m)^\s*::|##\[|[\x00-\x08\x0b-\x1f\x{80}-\x{9f}\x{202e}]`)
	for name := range formats {
		if found := command.FindString(write(t, name, report)); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
	lines := strings.Split(strings.TrimSpace(annotations(report)), "\n")
	if len(lines) != 2 || command.MatchString(lines[0][2:]) {
		t.Errorf("the annotations are %q", lines)
	}
	var again verify.Report
	err := json.Unmarshal([]byte(write(t, "report.json", report)), &again)
	if err != nil || !reflect.DeepEqual(again.Findings, report.Findings) {
		t.Errorf("JSON did not keep the values: %v", err)
	}
	if err := xml.Unmarshal([]byte(write(t, "report.xml", report)), new(any)); err != nil {
		t.Error(err)
	}

	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown(report, Links{}, maxSummary)), &page); err != nil {
		t.Fatal(err)
	}
	prose := regexp.MustCompile(`(?s)<code[ >].*?</code>`).ReplaceAllString(page.String(), "")
	for _, markup := range []string{"<img", "<script", "@everyone", `href="http://`, "javascript", "<em>", "<strong>b"} {
		if strings.Contains(prose, markup) {
			t.Errorf("the page holds %s:\n%s", markup, prose)
		}
	}
	if strings.Count(prose, "</details>") != strings.Count(prose, "<details>") {
		t.Errorf("a fold was closed:\n%s", prose)
	}
}

func TestSizeLimitsDropDetailAndKeepTheVerdict(t *testing.T) {
	report := stored(t)
	big := verify.Finding{
		Check: "live", Code: "field-changed", Verdict: verify.Fail,
		Summary: strings.Repeat("🔥", 200), Remedy: "Undo:\n  " + strings.Repeat("x", 100_000),
	}
	for range 60 {
		big.Changes = append(big.Changes, verify.Change{Path: "p", Kind: "added", Got: strings.Repeat("é", 200)})
	}
	report.Findings = nil
	for i := range 30 {
		big.Details = []string{strconv.Itoa(i)} // so that they do not fold into one
		report.Findings = append(report.Findings, big)
	}
	for _, limit := range []int{maxSummary, 65000, 2000, 100} {
		text := markdown(report, Links{}, limit)
		announced := limit == 100 || strings.Contains(text, "did not fit")
		if len(text) > limit || !strings.HasPrefix(text, "### ❌ rollcall prod: fail") || !announced {
			t.Errorf("within %d bytes: %d bytes, %.300q", limit, len(text), text)
		}
	}
	if lines := strings.Count(annotations(report), "\n"); lines != maxAnnotations {
		t.Errorf("there are %d annotations", lines)
	}
}
