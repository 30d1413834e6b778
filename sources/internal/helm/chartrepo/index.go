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

// findInIndex returns the version of a chart that Helm would choose for a version constraint.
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
	at := bestVersion(versions, constraint)
	if at >= 0 {
		return entries[at], nil
	}
	return indexEntry{}, errors.New("the repository's index does not have this version")
}

// entriesOf decodes only one chart's part of an index. The index of a large repository has tens of megabytes, and
// decoding all of its YAML would take twenty times as much memory.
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
	lines, inBlockStyle := linesOfChart(index, chart)
	if inBlockStyle && yaml.Unmarshal(lines, &part) == nil {
		return part[chart], nil
	}
	// Fall back to decoding the whole index. Tools other than Helm may write YAML's flow style, or refer to anchors in
	// other charts' entries.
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

// bestVersion returns the index of the version that equals the constraint's text. If there is none, it returns the
// index of the newest version that satisfies the constraint, or -1.
func bestVersion(versions []string, constraint string) int {
	best := slices.Index(versions, constraint)
	if best >= 0 {
		return best
	}
	for i, version := range versions {
		if !helmchart.Satisfies(version, constraint) {
			continue
		}
		if best < 0 || semver.MustParse(version).GreaterThan(semver.MustParse(versions[best])) {
			best = i
		}
	}
	return best
}
