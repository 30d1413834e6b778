package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// maxChart is Helm's own limit on an unpacked chart.
const maxChart = 100 * textfile.MiB

// maxChartFiles is far more than the largest umbrella chart has.
const maxChartFiles = 20_000

// maxLocalDependencies ends a loop of file:// dependencies.
const maxLocalDependencies = 10

// Chart is a chart's files, which are decoded once however many releases and renders use them.
type Chart struct {
	files   []*loader.BufferedFile
	Version string
	// Missing names the dependencies that are neither vendored nor could be pulled, and WhyMissing says why
	// the first of them could not.
	Missing    []string
	WhyMissing error
	// own is how many of the files are the chart's own. The rest were added from its dependencies.
	own int

	decodeOnce sync.Once
	decoded    *chart.Chart
	decodeErr  error
}

// shared returns the chart for reading only.
func (c *Chart) shared() (*chart.Chart, error) {
	c.decodeOnce.Do(func() {
		// Helm renames the files of subcharts as it loads them.
		c.decoded, c.decodeErr = loader.LoadFiles(copyEach(c.files))
	})
	return c.decoded, c.decodeErr
}

// load returns a copy, since rendering changes a chart.
func (c *Chart) load() (*chart.Chart, error) {
	shared, err := c.shared()
	if err != nil {
		return nil, err
	}
	return copyChart(shared), nil
}

const crdDir = "crds/"

func (c *Chart) hasOwnFile(name string) bool {
	return slices.ContainsFunc(c.files[:c.own], func(file *loader.BufferedFile) bool { return file.Name == name })
}

func fromArchive(archive []byte) (*Chart, error) {
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	c := &Chart{files: files, own: len(files)}
	loaded, err := c.shared()
	if err != nil {
		return nil, err
	}
	c.Version = loaded.Metadata.Version
	return c, nil
}

// LoadChart reads a chart's directory or archive, with its dependencies.
func LoadChart(ctx context.Context, files tree.Tree, dir string, dependencies Dependencies) (*Chart, error) {
	return loadChart(ctx, files, dir, dependencies, maxLocalDependencies)
}

func loadChart(ctx context.Context, files tree.Tree, dir string, dependencies Dependencies, room int) (*Chart, error) {
	if room == 0 {
		return nil, errors.New("its file:// dependencies form a loop")
	}
	if !tree.Exists(files, path.Join(dir, "Chart.yaml")) {
		archive, err := files.Read(dir)
		if IsUnknownContent(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%s has no Chart.yaml", dir)
		}
		return fromArchive(archive)
	}
	c := &Chart{}
	if err := c.readDirectory(files, dir); err != nil {
		return nil, err
	}
	loaded, err := c.shared()
	if err != nil {
		return nil, err
	}
	c.Version, c.own = loaded.Metadata.Version, len(c.files)
	if err := c.addDependencies(ctx, files, dir, dependencies, room); err != nil {
		return nil, err
	}
	if len(c.files) > c.own {
		// It has to be decoded with the files that were added.
		c = &Chart{files: c.files, Version: c.Version, Missing: c.Missing, WhyMissing: c.WhyMissing, own: c.own}
	}
	return c, nil
}

// IsUnknownContent reports whether a chart failed to load because a file of it is behind a git filter, or in a
// submodule that could not be fetched. That is no fault of the chart.
func IsUnknownContent(err error) bool {
	return tree.IsFiltered(err) || errors.As(err, new(*tree.UnreachableError))
}

// entryInfo gives Helm's ignore rules the one thing that they ask of a file.
type entryInfo struct {
	fs.FileInfo
	dir bool
}

func (e entryInfo) IsDir() bool { return e.dir }

func (c *Chart) readDirectory(files tree.Tree, dir string) error {
	rules := ignore.Empty()
	if text, err := files.Read(path.Join(dir, ignore.HelmIgnore)); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
			return err
		}
	}
	rules.AddDefaults()
	size := 0
	return tree.Walk(files, dir, func(name string, entry tree.Entry) error {
		if rules.Ignore(name, entryInfo{dir: entry.Dir}) {
			return fs.SkipDir
		}
		if entry.Dir {
			return nil
		}
		data, err := files.Read(path.Join(dir, name))
		if size += len(data); size > maxChart {
			return textfile.TooLargeError{Limit: maxChart}
		}
		c.files = append(c.files, &loader.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))})
		return err
	})
}

// editedFiles lists the templates, CRDs and defaults in which a chart is not Helm's copy of it.
// A default that the values override does not count: reuse_values writes them into Helm's copy.
func editedFiles(current, stored *chart.Chart, values map[string]any) []string {
	contents := map[string][2][]byte{}
	for side, c := range []*chart.Chart{current, stored} {
		crds := slices.DeleteFunc(slices.Clone(c.Files), func(file *chart.File) bool { return !strings.HasPrefix(file.Name, crdDir) })
		for _, template := range slices.Concat(c.Templates, crds) {
			pair := contents[template.Name]
			pair[side] = template.Data
			contents[template.Name] = pair
		}
	}
	var edited []string
	for name, pair := range contents {
		if !sameLines(pair[0], pair[1]) && !strings.HasSuffix(name, notesFile) {
			edited = append(edited, name)
		}
	}
	if current.Metadata.Version != stored.Metadata.Version || current.AppVersion() != stored.AppVersion() || asksForOtherDependencies(current, stored) {
		edited = append(edited, "Chart.yaml")
	}
	if !within(nested.Merge(current.Values, values), nested.Merge(stored.Values, values)) {
		edited = append(edited, "values.yaml")
	}
	slices.Sort(edited)
	return edited
}

func sameLines(a, b []byte) bool {
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return bytes.Equal(a, b) || bytes.Equal(unix(a), unix(b))
}

// within allows for the subcharts' defaults, which Helm merges into its copy's.
func within(part, whole map[string]any) bool {
	for name, value := range part {
		inner, isMap := value.(map[string]any)
		outer, _ := whole[name].(map[string]any)
		if isMap && !within(inner, outer) || !isMap && !reflect.DeepEqual(value, whole[name]) {
			return false
		}
	}
	return true
}
