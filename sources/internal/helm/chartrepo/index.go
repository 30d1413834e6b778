package chartrepo

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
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

// findInIndex returns the version of a chart that Helm would choose for an address.
func findInIndex(index []byte, address helmchart.Address) (indexEntry, error) {
	entries, charts, err := entriesOf(textfile.UTF8(index), address.Chart)
	entries = slices.DeleteFunc(entries, func(entry indexEntry) bool { return len(entry.URLs) == 0 })
	switch {
	case err != nil:
		return indexEntry{}, errors.New("the repository's index.yaml is not a chart index")
	case len(charts) == 0:
		// Some servers answer in this way if the caller has not signed in.
		return indexEntry{}, errors.New("the repository's index has no charts")
	case len(entries) == 0:
		return indexEntry{}, address.NotAmongCharts(charts)
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	at := bestVersion(versions, address.Version)
	if at < 0 {
		return indexEntry{}, missingVersion(address, versions)
	}
	return entries[at], nil
}

// missingVersion returns the error for a chart that has none of the versions which an address allows.
func missingVersion(address helmchart.Address, versions []string) error {
	if address.Version == "" || len(versions) == 0 {
		// With devel = true, the provider would take a prerelease.
		return errors.New("the repository has no stable version of this chart")
	}
	return address.NotAmongVersions(versions)
}

// entriesOf decodes only one chart's part of an index, and lists the names of all its charts. The index of a large
// repository has tens of megabytes, and decoding all of its YAML would take twenty times as much memory.
func entriesOf(index []byte, chart string) (entries []indexEntry, charts []string, err error) {
	if json.Valid(index) { // as `helm repo index --json` writes it
		var file struct{ Entries map[string]json.RawMessage }
		err := json.Unmarshal(index, &file)
		if err == nil && file.Entries[chart] != nil {
			err = json.Unmarshal(file.Entries[chart], &entries)
		}
		return entries, slices.Sorted(maps.Keys(file.Entries)), err
	}
	var part map[string][]indexEntry
	lines, charts, inBlockStyle := linesOfChart(index, chart)
	if inBlockStyle && yaml.Unmarshal(lines, &part) == nil {
		return part[chart], charts, nil
	}
	// Fall back to decoding the whole index. Tools other than Helm may write YAML's flow style, or refer to anchors in
	// other charts' entries.
	var file struct{ Entries map[string][]indexEntry }
	err = yaml.Unmarshal(index, &file)
	return file.Entries[chart], slices.Sorted(maps.Keys(file.Entries)), err
}

// linesOfChart returns the lines from a chart's key under entries up to the next chart's, and all the keys. It reports
// false if entries is not a block with a line for each key, as Helm writes it.
func linesOfChart(index []byte, chart string) (lines []byte, charts []string, inBlockStyle bool) {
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
			key = strings.Trim(key, `"' `)
			keyIndent, inChart, charts = indent, key == chart, append(charts, key)
			inBlockStyle = inBlockStyle && text[0] != '{'
		}
		if inChart {
			lines = append(lines, line...)
		}
	}
	return lines, charts, inBlockStyle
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
