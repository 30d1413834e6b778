package chartrepo

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// indexEntry is one version of a chart in a repository's index.
type indexEntry struct {
	Version, Digest string
	URLs            []string
}

// findInIndex returns the version of a chart that Helm would take.
func findInIndex(index []byte, chart, constraint string) (indexEntry, error) {
	entries, err := entriesOf(textfile.UTF8(index), chart)
	if err != nil {
		return indexEntry{}, errors.New("the repository's index.yaml is not a chart index")
	}
	entries = slices.DeleteFunc(entries, func(entry indexEntry) bool { return len(entry.URLs) == 0 })
	if len(entries) == 0 {
		return indexEntry{}, errors.New("the repository's index does not have this chart")
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	if at := bestVersion(versions, constraint); at >= 0 {
		return entries[at], nil
	}
	return indexEntry{}, errors.New("the repository's index does not have this version")
}

// entriesOf decodes only one chart's part of an index. The index of a large repository is tens of megabytes,
// and takes twenty times that as a tree of YAML nodes.
func entriesOf(index []byte, chart string) ([]indexEntry, error) {
	if json.Valid(index) { // as `helm repo index --json` writes it
		var file struct{ Entries map[string]json.RawMessage }
		var entries []indexEntry
		err := json.Unmarshal(index, &file)
		if err == nil && file.Entries[chart] != nil {
			err = json.Unmarshal(file.Entries[chart], &entries)
		}
		return entries, err
	}
	var part map[string][]indexEntry
	if lines, inBlockStyle := linesOfChart(index, chart); inBlockStyle && yaml.Unmarshal(lines, &part) == nil {
		return part[chart], nil
	}
	// Another generator than Helm may use the flow style, or anchors in other charts' entries.
	var file struct{ Entries map[string][]indexEntry }
	err := yaml.Unmarshal(index, &file)
	return file.Entries[chart], err
}

// linesOfChart returns the lines from a chart's key under entries up to the next chart's. It reports false
// if entries is not a block with a line for each key, as Helm writes it.
func linesOfChart(index []byte, chart string) (lines []byte, inBlockStyle bool) {
	inEntries, inChart, keyIndent := false, false, 0
	for line := range bytes.Lines(index) {
		text := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		switch {
		case len(text) == 0 || text[0] == '#':
		case indent == 0:
			inEntries, inChart = string(text) == "entries:", false
			inBlockStyle = inBlockStyle || inEntries
		case inEntries && text[0] != '-' && (keyIndent == 0 || indent <= keyIndent):
			key, _, _ := strings.Cut(string(text), ":")
			keyIndent, inChart = indent, strings.Trim(key, `"'`) == chart
			inBlockStyle = inBlockStyle && text[0] != '{'
		}
		if inChart {
			lines = append(lines, line...)
		}
	}
	return lines, inBlockStyle
}

// bestVersion returns the index of the version that is spelled as a constraint is, else of the newest that
// meets it, else -1.
func bestVersion(versions []string, constraint string) int {
	best := slices.Index(versions, constraint)
	if best >= 0 {
		return best
	}
	for i, version := range versions {
		if helmchart.Satisfies(version, constraint) && (best < 0 || semver.MustParse(version).GreaterThan(semver.MustParse(versions[best]))) {
			best = i
		}
	}
	return best
}
