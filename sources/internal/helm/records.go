package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// MaxRecord bounds one revision once it is unpacked. Packed, it must fit a 1 MiB Secret.
const MaxRecord = 64 * textfile.MiB

// Release is a release being read.
type Release struct {
	*evidence.Release
	Entries []Entry

	parser *parser
	mutex  sync.Mutex
	// packed holds the records by number, kept so that a chart is decoded only if it is needed.
	packed map[int]string
	// hasCRDs means that the chart in the newest record has a crds/ of its own.
	hasCRDs bool
}

// NewRelease starts reading a release of the cluster.
func NewRelease(client *kube.Client, namespace, name string, intent *evidence.Intent) *Release {
	return &Release{
		Release: &evidence.Release{Namespace: namespace, Name: name, Cluster: client.Cluster, Intent: intent},
		parser:  &parser{namespace: namespace, namespaced: client.Namespaced, known: map[string][]parsed{}},
		packed:  map[int]string{},
	}
}

// Clone returns a copy to which revisions can be added without changing the original.
func (r *Release) Clone() *Release {
	facts := *r.Release
	facts.Revisions = slices.Clone(facts.Revisions)
	return &Release{Release: &facts, Entries: r.Entries, parser: r.parser, packed: maps.Clone(r.packed), hasCRDs: r.hasCRDs}
}

// Want is a revision to read into a release.
type Want struct {
	Release *Release
	Entry   Entry
}

type stored struct {
	Metadata struct {
		Name    string    `json:"name"`
		Version string    `json:"resourceVersion"`
		Created time.Time `json:"creationTimestamp"`
		Writers []struct {
			Manager string `json:"manager"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Data struct {
		Release string `json:"release"`
	} `json:"data"`
}

// ReadRevisions reads records into their releases, and sets a release's Problem if that fails.
func ReadRevisions(ctx context.Context, client *kube.Client, wants []Want) {
	type batch struct {
		namespace string
		driver    kube.Resource
	}
	parallel.Each(parallel.Group(wants, func(w Want) batch { return batch{w.Entry.Namespace, w.Entry.driver} }), func(wants []Want) {
		query := kube.Query{Resource: wants[0].Entry.driver, Namespace: wants[0].Entry.Namespace, Cached: true}
		var listed []stored
		var listErr error
		if query.Labels = selectorFor(wants); query.Labels != "" {
			listed, listErr = kube.List[stored](ctx, client, query)
		}
		parallel.Each(wants, func(w Want) {
			var record *stored
			err := listErr
			// A cache that has the newest record as the index saw it has every earlier write too.
			newest := w.Release.Entries[0]
			current := slices.ContainsFunc(listed, func(s stored) bool { return s.Metadata.Name == newest.object() && s.Metadata.Version == newest.version })
			if !current && err == nil {
				record, err = kube.Get[stored](ctx, client, query, w.Entry.object())
			} else if at := slices.IndexFunc(listed, func(s stored) bool { return s.Metadata.Name == w.Entry.object() }); at >= 0 {
				record = &listed[at]
			}
			w.Release.add(w.Entry, cmp.Or(record, &stored{}), err)
		})
	})
}

// selectorFor returns one selector for the wanted records, unless it would bring mostly others.
func selectorFor(wants []Want) string {
	var names, numbers []string
	for _, w := range wants {
		names, numbers = append(names, w.Entry.Release), append(numbers, strconv.Itoa(w.Entry.Number))
	}
	selected := 0
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	releases := parallel.Group(wants, func(w Want) *Release { return w.Release })
	for _, group := range releases {
		for _, text := range numbers {
			if number, _ := strconv.Atoi(text); number <= group[0].Release.Entries[0].Number {
				selected++
			}
		}
	}
	if len(wants) < 2 || len(releases) > maxNames || selected > 2*len(wants) {
		return ""
	}
	return "owner=helm," + kube.In("name", names) + "," + kube.In("version", numbers)
}

func (r *Release) add(entry Entry, record *stored, readErr error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if readErr != nil {
		r.Problem = evidence.AsProblem(readErr)
		return
	}
	data := record.Data.Release
	if entry.Created = record.Metadata.Created; entry.driver == kube.Secrets {
		inner, _ := base64.StdEncoding.DecodeString(data) // damage shows when the record is decoded
		data = string(inner)
	}
	revision, err := r.decode(entry, data)
	newest := entry.Number == r.Entries[0].Number
	// An older record only adds history, and may just have been pruned.
	if err != nil && newest {
		r.Problem = &evidence.Problem{Summary: fmt.Sprintf("Helm's record %s cannot be read: %v", entry.object(), err)}
	}
	if err != nil {
		return
	}
	// The entries are oldest first, and whoever supersedes a record comes to own part of it.
	if writers := record.Metadata.Writers; len(writers) > 0 {
		revision.Writer = writers[0].Manager
	}
	r.packed[entry.Number] = data
	r.Revisions = append(r.Revisions, revision)
	slices.SortFunc(r.Revisions, func(a, b *evidence.Revision) int { return cmp.Compare(b.Number, a.Number) })
}

func (r *Release) decode(entry Entry, data string) (*evidence.Revision, error) {
	// This is release.Release without the content of the chart's files, which is most of a record.
	var record struct {
		Info  *release.Info
		Chart struct {
			Metadata struct{ Name, Version string }
			Files    []struct{ Name string }
		}
		Config   map[string]any
		Method   string `json:"apply_method"`
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if err := unpack(data, &record); err != nil {
		return nil, err
	}
	if record.Info == nil {
		return nil, errors.New("it is not a release")
	}
	if err := evidence.CheckDepth(record.Config); err != nil {
		return nil, err
	}
	info := record.Info
	revision := &evidence.Revision{
		Number: entry.Number, Status: string(info.Status), Description: info.Description,
		Created: entry.Created, FirstDeployed: info.FirstDeployed.Time,
		Install: entry.Number == 1 || isInstall(info), ServerSide: record.Method == "ssa",
		Chart: record.Chart.Metadata.Name, ChartVersion: record.Chart.Metadata.Version, Values: record.Config,
		Objects: evidence.Objects{}, Hooks: evidence.Objects{},
	}
	for _, hook := range record.Hooks {
		_ = r.parser.stream(hook.Manifest, revision.Hooks) // one that cannot be parsed has made no object
	}
	if entry.Number == r.Entries[0].Number {
		for _, file := range record.Chart.Files {
			r.hasCRDs = r.hasCRDs || strings.HasPrefix(file.Name, crdDir)
		}
	}
	return revision, r.parser.stream(record.Manifest, revision.Objects)
}

// isInstall goes by the dates, which only an install sets to one instant. The description is free
// text, and the provider repeats an imported release's "Install complete" on every later revision.
func isInstall(info *release.Info) bool {
	return !info.FirstDeployed.IsZero() && info.FirstDeployed.Equal(info.LastDeployed)
}

// unpack decodes a record. Its errors never quote the content.
func unpack(data string, into any) error {
	raw, err := base64.StdEncoding.DecodeString(data)
	if err != nil || len(raw) == 0 {
		return errors.New("it is empty or not base64")
	}
	if bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(bytes.NewReader(raw))
		if err == nil {
			raw, err = textfile.ReadAll(unzipped, MaxRecord)
		}
		if err != nil {
			return err
		}
	}
	if json.Unmarshal(raw, into) != nil {
		return errors.New("it is not a release in JSON")
	}
	return nil
}

// storedChart returns Helm's copy of the newest revision's chart, which has no subcharts.
func (r *Release) storedChart() (*chart.Chart, error) { return r.chartOf(r.Newest()) }

func (r *Release) chartOf(revision *evidence.Revision) (*chart.Chart, error) {
	var record release.Release
	if err := unpack(r.packed[revision.Number], &record); err != nil {
		return nil, err
	}
	if record.Chart == nil || record.Chart.Metadata == nil {
		return nil, errors.New("the record holds no chart")
	}
	return record.Chart, nil
}
