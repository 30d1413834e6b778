package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/test/lab"
)

// projectFiles returns the text of each file with the given ending, by its path. It leaves out tests and their data.
func projectFiles(t *testing.T, ending string) map[string]string {
	files := map[string]string{}
	lab.Must(t, fs.WalkDir(os.DirFS(lab.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"test", "bin", ".git", "testdata"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, ending) && !strings.HasSuffix(name, "_test.go"):
			files[name] = read(t, name)
		}
		return nil
	}))
	return files
}

func TestEveryLinkInTheManualLeadsToAFileAndAHeading(t *testing.T) {
	pages := projectFiles(t, ".md")
	links, headings, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for name, text := range pages {
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			_, err := fs.Stat(os.DirFS(lab.Root()), target)
			hasAnchor := anchor == ""
			for _, heading := range headings.FindAllStringSubmatch(pages[target], -1) {
				hasAnchor = hasAnchor || anchor == strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-")
			}
			if err != nil || !hasAnchor {
				t.Errorf("%s: the link %s leads nowhere", name, link[0])
			}
		}
	}
}

func TestTheGuidesShowConfigurationThatWorks(t *testing.T) {
	if !strings.Contains(read(t, "docs/guides/after-apply.md"), read(t, "docs/examples/targets.yml")) {
		t.Error("after-apply.md does not show targets.yml, which is the copy that is run")
	}
	examples, schema, found := regexp.MustCompile("(?s)```yaml\n(version:.*?)```"), schemaOf(t, "config.schema.json"), 0
	for name, text := range projectFiles(t, ".md") {
		for _, example := range examples.FindAllStringSubmatch(text, -1) {
			if !strings.HasPrefix(name, "docs/guides/") {
				continue
			}
			found++
			_, parseErr := config.Parse([]byte(example[1]))
			if schemaErr := schema.Validate(decode(t, example[1])); parseErr != nil || schemaErr != nil {
				t.Errorf("%s: rollcall says %v, and the schema %v", name, parseErr, schemaErr)
			}
		}
	}
	if found == 0 {
		t.Error("no example was found")
	}
}

func TestTroubleshootingQuotesMessagesThatExist(t *testing.T) {
	var source strings.Builder
	for _, text := range projectFiles(t, ".go") {
		source.WriteString(text)
	}
	manual := read(t, "docs/troubleshooting.md") + read(t, "docs/guides/closed-gate.md")
	messages := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(manual, -1)
	if len(messages) == 0 {
		t.Error("no message was found")
	}
	for _, message := range messages {
		if !strings.Contains(source.String(), message[1]) {
			t.Errorf("rollcall never says %q", message[1])
		}
	}
}
