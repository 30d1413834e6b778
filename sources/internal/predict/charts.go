package predict

import (
	"errors"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// Side is one side of a commit.
type Side int

// The sides of a commit.
const (
	BeforeCommit Side = iota
	AfterCommit
)

// Charts supplies the charts that one release asks for on either side of a commit.
type Charts interface {
	// Local finds the chart that a release's arguments name among the files of one side. It returns the zero
	// LocalChart if there is none.
	Local(side Side, arguments *evidence.ReleaseInState) (LocalChart, error)
	// Pull downloads the chart that a release's arguments name. It returns helmchart.ErrNotPulled if downloads are turned off.
	Pull(arguments *evidence.ReleaseInState) (*helmchart.Chart, error)
	// EditsDirectory reports whether the commit may have changed any file in a directory of the repository.
	EditsDirectory(dir string) bool
}

// LocalChart is a chart that Terraform reads from a directory or an archive, and not from a chart repository.
type LocalChart struct {
	// Dir is its path. It is empty if there is no such chart.
	Dir string
	// ID is the same for two charts that are known to have the same files.
	ID string
	// Version returns the version in its Chart.yaml without reading its other files, or "" if that cannot be done.
	Version func() string
	// Load decodes it. Calls after the first cost nothing.
	Load func() (*helmchart.Chart, error)
}

// loadLocal finds and decodes a local chart. The chart is nil if there is none.
func loadLocal(charts Charts, side Side, arguments *evidence.ReleaseInState) (loaded *helmchart.Chart, dir string, err error) {
	local, err := charts.Local(side, arguments)
	if err == nil && local.Dir != "" {
		loaded, err = local.Load()
	}
	return loaded, local.Dir, err
}

var errChartNotFound = errors.New("it is neither in git nor in a remote module that could be read")

// pull downloads a chart that was not found among the files, unless its address is plainly a path.
func pull(charts Charts, arguments *evidence.ReleaseInState) (*helmchart.Chart, error) {
	if hasLocalPath(arguments) {
		return nil, errChartNotFound
	}
	return charts.Pull(arguments)
}

func hasLocalPath(arguments *evidence.ReleaseInState) bool {
	_, certain := helmchart.AddressOf(arguments).LocalPath()
	return certain
}

// changedChartFiles lists the files in which two copies of a local chart differ. It leaves out the chart's README.
func changedChartFiles(before, after *helmchart.Chart, dir string) []string {
	var files []string
	for _, name := range helmchart.ChangedFiles(before, after) {
		if !strings.HasPrefix(strings.ToUpper(path.Base(name)), "README") {
			files = append(files, tfeval.DisplayPath(path.Join(dir, name)))
		}
	}
	return files
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }
