// Package helmchart loads charts and their dependencies, and compares them. It renders nothing.
//
// Start with Load and FromArchive, which return a Chart. "Helm's copy" of a chart is the one that Helm stores in each
// release record. That copy has no subcharts.
package helmchart

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// maxChart is Helm's own limit on an unpacked chart.
const maxChart = 100 * textfile.MiB

// maxChartFiles is far more than the largest umbrella chart has.
const maxChartFiles = 20_000

// maxLocalDependencies limits how deeply file:// dependencies may be nested, which ends a loop of them.
const maxLocalDependencies = 10

// Chart is a chart's files, which are decoded once however many releases and renders use them.
type Chart struct {
	files   []*loader.BufferedFile
	Version string
	// Missing names the dependencies that are not vendored and could not be pulled. WhyMissing is the error for the
	// first of them.
	Missing    []string
	WhyMissing error
	// own is how many of the files are the chart's own. The rest were added from its dependencies.
	own int

	decodeOnce sync.Once
	decoded    *chart.Chart
	decodeErr  error
}

// Decoded returns the chart for reading only.
func (c *Chart) Decoded() (*chart.Chart, error) {
	c.decodeOnce.Do(func() {
		// Helm renames the files of subcharts as it loads them.
		c.decoded, c.decodeErr = loader.LoadFiles(copyEach(c.files))
	})
	return c.decoded, c.decodeErr
}

// Copy returns a copy of the decoded chart for one render, since rendering changes a chart.
func (c *Chart) Copy() (*chart.Chart, error) {
	shared, err := c.Decoded()
	if err != nil {
		return nil, err
	}
	return Copy(shared), nil
}

// IsComplete reports whether a chart was loaded with all of its dependencies. It is false for nil.
func (c *Chart) IsComplete() bool { return c != nil && len(c.Missing) == 0 }

const crdDir = "crds/"

// HasOwnFile reports whether a file is in the chart itself, and not in a dependency that was added to it.
func (c *Chart) HasOwnFile(name string) bool {
	return slices.ContainsFunc(c.files[:c.own], func(file *loader.BufferedFile) bool { return file.Name == name })
}

// FromArchive loads a packaged chart.
func FromArchive(archive []byte) (*Chart, error) {
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	c := &Chart{files: files, own: len(files)}
	loaded, err := c.Decoded()
	if err != nil {
		return nil, err
	}
	c.Version = loaded.Metadata.Version
	return c, nil
}

// Load reads a chart's directory or archive, with its dependencies.
func Load(ctx context.Context, files tree.Tree, dir string, dependencies Dependencies) (*Chart, error) {
	return load(ctx, files, dir, dependencies, maxLocalDependencies)
}

func load(ctx context.Context, files tree.Tree, dir string, dependencies Dependencies, depthLeft int) (*Chart, error) {
	if depthLeft == 0 {
		return nil, errors.New("its file:// dependencies form a loop")
	}
	if !tree.Exists(files, path.Join(dir, "Chart.yaml")) {
		archive, err := files.Read(dir)
		if IsUnknownContent(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%s has no Chart.yaml", dir)
		}
		return FromArchive(archive)
	}
	c := &Chart{}
	if err := c.readDirectory(files, dir); err != nil {
		return nil, err
	}
	loaded, err := c.Decoded()
	if err != nil {
		return nil, err
	}
	c.Version, c.own = loaded.Metadata.Version, len(c.files)
	if err := c.addDependencies(ctx, files, dir, dependencies, depthLeft); err != nil {
		return nil, err
	}
	if len(c.files) > c.own {
		// Start a new Chart, so that it is decoded again with the files of the dependencies.
		c = &Chart{files: c.files, Version: c.Version, Missing: c.Missing, WhyMissing: c.WhyMissing, own: c.own}
	}
	return c, nil
}

// VersionIn returns the version in the Chart.yaml of a chart's directory. It returns "" if that file cannot be read.
func VersionIn(files tree.Tree, dir string) string {
	var metadata chart.Metadata
	text, err := files.Read(path.Join(dir, "Chart.yaml"))
	if err != nil || yaml.Unmarshal(text, &metadata) != nil {
		return ""
	}
	return metadata.Version
}

// IsUnknownContent reports whether a chart failed to load because git stores one of its files through a filter, or
// because it is in a submodule that could not be fetched. Neither means that the chart is broken.
func IsUnknownContent(err error) bool {
	return tree.IsFiltered(err) || errors.As(err, new(*tree.UnreachableError))
}

// entryInfo is an fs.FileInfo with only IsDir, the one method that Helm's ignore rules call.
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
		size += len(data)
		if size > maxChart {
			return textfile.TooLargeError{Limit: maxChart}
		}
		c.files = append(c.files, &loader.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))})
		return err
	})
}
