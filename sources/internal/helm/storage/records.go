package storage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/manifest"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Release is a Helm release whose revisions are being read. It holds the evidence so far, and Helm's copies of the
// chart.
type Release struct {
	*evidence.Release
	Entries []Entry

	parser *manifest.Parser
	mutex  sync.Mutex
	// chart is the chart in the newest record. Older charts are seldom needed, so packed keeps their records undecoded,
	// by revision number.
	chart  *chart.Chart
	packed map[int][]byte
}

// NewRelease returns a release with no revisions yet. inState holds its arguments in Terraform's state, if there are
// any.
func NewRelease(client *kube.Client, namespace, name string, inState *evidence.ReleaseInState) *Release {
	return &Release{
		Release: &evidence.Release{Namespace: namespace, Name: name, Cluster: client.Cluster, InState: inState},
		parser:  manifest.NewParser(namespace, client.Namespaced),
		packed:  map[int][]byte{},
	}
}

// Clone returns a copy to which revisions can be added without changing the original.
func (r *Release) Clone() *Release {
	facts := *r.Release
	facts.Revisions = slices.Clone(facts.Revisions)
	return &Release{
		Release: &facts, Entries: r.Entries, parser: r.parser,
		chart: r.chart, packed: maps.Clone(r.packed),
	}
}

func (r *Release) add(entry Entry, stored record, readErr error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if readErr != nil {
		r.Problem = evidence.AsProblem(readErr)
		return
	}
	entry.Created = stored.CreationTimestamp.UTC()
	revision, err := r.decode(entry, stored.packed)
	newest := entry.Number == r.Entries[0].Number
	// Only the newest record is essential. An older one adds history, and Helm may have just pruned it.
	if err != nil && newest {
		r.Problem = &evidence.Problem{Summary: fmt.Sprintf("Helm's record %s cannot be read: %v", entry.object(), err)}
	}
	if err != nil {
		return
	}
	// managedFields is ordered oldest first, so the first manager created the record. A later one may only have marked
	// it as superseded.
	if len(stored.ManagedFields) > 0 {
		revision.Writer = stored.ManagedFields[0].Manager
	}
	if !newest {
		r.packed[entry.Number] = stored.packed
	}
	r.Revisions = append(r.Revisions, revision)
	slices.SortFunc(r.Revisions, func(a, b *evidence.Revision) int { return cmp.Compare(b.Number, a.Number) })
}

func (r *Release) decode(entry Entry, packed []byte) (*evidence.Revision, error) {
	// These are the fields of Helm's release.Release that rollcall uses, plus apply_method, which Helm 4 adds.
	var decoded struct {
		Info     *release.Info
		Chart    *chart.Chart
		Config   map[string]any
		Method   string `json:"apply_method"`
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if err := unpack(packed, &decoded); err != nil {
		return nil, err
	}
	if decoded.Info == nil {
		return nil, errors.New("it is not a release")
	}
	if err := nested.CheckDepth(decoded.Config); err != nil {
		return nil, err
	}
	info := decoded.Info
	revision := &evidence.Revision{
		Number: entry.Number, Status: string(info.Status), Description: info.Description,
		Created: entry.Created, FirstDeployed: info.FirstDeployed.Time,
		Install: entry.Number == 1 || isInstall(info), ServerSide: decoded.Method == "ssa",
		Values: decoded.Config, Objects: evidence.Objects{}, Hooks: evidence.Objects{},
	}
	for _, hook := range decoded.Hooks {
		_ = r.parser.Parse(hook.Manifest, revision.Hooks) // one that cannot be parsed has made no object
	}
	if decoded.Chart != nil && decoded.Chart.Metadata != nil {
		revision.Chart, revision.ChartVersion = decoded.Chart.Metadata.Name, decoded.Chart.Metadata.Version
		if entry.Number == r.Entries[0].Number {
			r.chart = decoded.Chart
		}
	}
	return revision, r.parser.Parse(decoded.Manifest, revision.Objects)
}

// isInstall reports whether a revision is an install. Only an install sets both dates to the same instant. The
// description cannot be relied on: it is free text, and the provider repeats an imported release's "Install complete"
// on every later revision.
func isInstall(info *release.Info) bool {
	return !info.FirstDeployed.IsZero() && info.FirstDeployed.Equal(info.LastDeployed)
}

// Parser returns the parser that read the release's manifests. What it parses later can be compared with them by pointer.
func (r *Release) Parser() *manifest.Parser { return r.parser }

// DeployedLock returns the Chart.lock in Helm's copy of a release's chart, or nil.
func (r *Release) DeployedLock() *chart.Lock {
	if r == nil || !r.Installed() {
		return nil
	}
	stored, err := r.Chart(r.Newest())
	if err != nil {
		return nil
	}
	return stored.Lock
}

// Chart returns Helm's copy of a revision's chart, for reading only. Helm does not store subcharts.
func (r *Release) Chart(revision *evidence.Revision) (*chart.Chart, error) {
	if r.chart != nil && revision.Number == r.Newest().Number {
		return r.chart, nil
	}
	var decoded release.Release
	if err := unpack(r.packed[revision.Number], &decoded); err != nil {
		return nil, err
	}
	if decoded.Chart == nil || decoded.Chart.Metadata == nil {
		return nil, errors.New("the record holds no chart")
	}
	return decoded.Chart, nil
}
