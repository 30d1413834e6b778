package helm

import (
	"bytes"
	"cmp"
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

	"github.com/rollcall/rollcall/internal/evidence"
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
	// Missing names the dependencies that are neither vendored nor could be fetched.
	Missing []string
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

// LoadChart reads a chart's directory or archive, with its dependencies. puller may be nil.
func LoadChart(ctx context.Context, files tree.Tree, dir string, puller *Puller) (*Chart, error) {
	return loadChart(ctx, files, dir, puller, maxLocalDependencies)
}

func loadChart(ctx context.Context, files tree.Tree, dir string, puller *Puller, room int) (*Chart, error) {
	if room == 0 {
		return nil, errors.New("its file:// dependencies form a loop")
	}
	if !tree.Exists(files, path.Join(dir, "Chart.yaml")) {
		archive, err := files.Read(dir)
		if err != nil {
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
	var added []string
	for _, dependency := range loaded.Metadata.Dependencies {
		if slices.Contains(added, dependency.Name) || slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }) {
			continue
		}
		added = append(added, dependency.Name)
		var sub *Chart
		if relative, local := strings.CutPrefix(dependency.Repository, "file://"); local {
			sub, err = loadChart(ctx, files, path.Join(dir, relative), puller, room-1)
		} else if puller != nil && strings.Contains(dependency.Repository, "://") {
			sub, err = puller.Pull(ctx, Address{Repository: dependency.Repository, Chart: dependency.Name, Version: lockedVersion(loaded, dependency)})
			if err != nil {
				err = pullError{err}
			}
		} else {
			c.Missing = append(c.Missing, dependency.Name)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", dependency.Name, err)
		}
		c.Missing = append(c.Missing, sub.Missing...)
		for _, file := range sub.files {
			c.files = append(c.files, &loader.BufferedFile{Name: path.Join("charts", dependency.Name, file.Name), Data: file.Data})
		}
		// A few charts that each depend on the next many times would fill any memory.
		if len(c.files) > maxChartFiles {
			return nil, fmt.Errorf("with its dependencies it has more than %d files", maxChartFiles)
		}
	}
	if len(c.files) > c.own {
		// It has to be decoded with the files that were added.
		c = &Chart{files: c.files, Version: c.Version, Missing: c.Missing, own: c.own}
	}
	return c, nil
}

// ChangesMissing reports whether a chart's edit concerns a dependency that is missing, which no render
// would show: its entry in Chart.yaml or Chart.lock, or the defaults that it is given.
func ChangesMissing(before, after *Chart) bool {
	if before == nil || after == nil {
		return false
	}
	missing := slices.Concat(before.Missing, after.Missing)
	inputs := func(c *Chart) (all []any) {
		loaded, err := c.load()
		if err != nil {
			return nil
		}
		for _, dependency := range loaded.Metadata.Dependencies {
			if slices.Contains(missing, dependency.Name) {
				defaults := loaded.Values[cmp.Or(dependency.Alias, dependency.Name)]
				all = append(all, dependency, lockedVersion(loaded, dependency), defaults, loaded.Values["global"])
			}
		}
		return all
	}
	return len(missing) > 0 && !reflect.DeepEqual(inputs(before), inputs(after))
}

type pullError struct{ error }

func (e pullError) Unwrap() error { return e.error }

// IsPullError reports whether a chart failed to load because a dependency could not be fetched.
func IsPullError(err error) bool { return errors.As(err, &pullError{}) }

func lockedVersion(parent *chart.Chart, dependency *chart.Dependency) string {
	for _, locked := range cmp.Or(parent.Lock, &chart.Lock{}).Dependencies {
		if locked != nil && locked.Name == dependency.Name {
			return locked.Version
		}
	}
	return dependency.Version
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
	if current.Metadata.Version != stored.Metadata.Version || current.AppVersion() != stored.AppVersion() {
		edited = append(edited, "Chart.yaml")
	}
	if !within(evidence.Merge(current.Values, values), evidence.Merge(stored.Values, values)) {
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
