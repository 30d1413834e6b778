package storage

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/helm/manifest"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// MaxRecord limits the size of one revision after decompression. Compressed, it has to fit in a 1 MiB Secret.
const MaxRecord = 64 * textfile.MiB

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
	packed map[int]string
}

// NewRelease returns a release with no revisions yet. inState holds its arguments in Terraform's state, if there are
// any.
func NewRelease(client *kube.Client, namespace, name string, inState *evidence.ReleaseInState) *Release {
	return &Release{
		Release: &evidence.Release{Namespace: namespace, Name: name, Cluster: client.Cluster, InState: inState},
		parser:  manifest.NewParser(namespace, client.Namespaced),
		packed:  map[int]string{},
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

// Want asks ReadRevisions to read one revision and add it to a release.
type Want struct {
	Release *Release
	Entry   Entry
}

// recordObject holds the fields that rollcall reads from a record's Secret or ConfigMap.
type recordObject struct {
	Metadata struct {
		Namespace string    `json:"namespace"`
		Name      string    `json:"name"`
		Version   string    `json:"resourceVersion"`
		Created   time.Time `json:"creationTimestamp"`
		Writers   []struct {
			Manager string `json:"manager"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Data struct {
		Release string `json:"release"`
	} `json:"data"`
}

// ReadRevisions reads the wanted records, and adds them to their releases. It sets a release's Problem if that fails.
func ReadRevisions(ctx context.Context, client *kube.Client, wants []Want) {
	parallel.Each(parallel.Group(wants, func(w Want) kube.Resource { return w.Entry.driver }), func(sameDriver []Want) {
		across := newListing(kube.ListAcross[recordObject](ctx, client, queriesByAge(sameDriver)))
		parallel.Each(parallel.Group(sameDriver, func(w Want) string { return w.Entry.Namespace }), func(sameNamespace []Want) {
			readNamespace(ctx, client, sameNamespace, across)
		})
	})
}

// readNamespace reads the wanted records of one namespace. It takes each record from the list across namespaces if that
// is up to date, otherwise from a list in this namespace, and otherwise gets it by name.
func readNamespace(ctx context.Context, client *kube.Client, wants []Want, across listing) {
	query := kube.Query{Resource: wants[0].Entry.driver, Namespace: wants[0].Entry.Namespace, Cached: true}
	query.Labels = selectorFor(slices.DeleteFunc(slices.Clone(wants), across.isCurrentFor))
	var listed []recordObject
	var listErr error
	if query.Labels != "" {
		listed, listErr = kube.List[recordObject](ctx, client, query)
	}
	here := newListing(listed)
	parallel.Each(wants, func(w Want) {
		var record *recordObject
		var err error
		switch {
		case across.isCurrentFor(w):
			record = across.find(w.Entry)
		case listErr != nil:
			err = listErr
		case here.isCurrentFor(w):
			record = here.find(w.Entry)
		default:
			record, err = kube.Get[recordObject](ctx, client, query, w.Entry.object())
		}
		w.Release.add(w.Entry, cmp.Or(record, &recordObject{}), err)
	})
}

// listing holds records that were listed from the API server's cache, by NAMESPACE/NAME.
type listing map[string]*recordObject

func newListing(records []recordObject) listing {
	found := listing{}
	for i, record := range records {
		found[record.Metadata.Namespace+"/"+record.Metadata.Name] = &records[i]
	}
	return found
}

func (l listing) find(entry Entry) *recordObject { return l[entry.Namespace+"/"+entry.object()] }

// isCurrentFor reports whether the listing has a release's newest record at the same resource version as the index. If
// it does, the API server's cache also had every earlier write to the release's records.
func (l listing) isCurrentFor(w Want) bool {
	newest := w.Release.Entries[0]
	record := l.find(newest)
	return record != nil && record.Metadata.Version == newest.version
}

// revisionsPerGroup limits how far apart the newest revision numbers of releases that share a list may be. The shared
// list returns every wanted number for every release, so this keeps it to at most about twice the records that are
// needed.
const revisionsPerGroup = 4

// queriesByAge returns a query for each release, in groups whose revisions have similar numbers.
func queriesByAge(wants []Want) [][]kube.Query {
	var groups [][]kube.Query
	for _, sameAge := range parallel.Group(wants, func(w Want) int { return w.Release.Entries[0].Number / revisionsPerGroup }) {
		var queries []kube.Query
		for _, own := range parallel.Group(sameAge, func(w Want) *Release { return w.Release }) {
			entry := own[0].Entry
			queries = append(queries, kube.Query{Resource: entry.driver, Namespace: entry.Namespace, Labels: selecting(own), Cached: true})
		}
		groups = append(groups, queries)
	}
	return groups
}

// selecting returns a selector that matches every combination of a wanted release and a wanted revision number.
func selecting(wants []Want) string {
	var names, numbers []string
	for _, w := range wants {
		names, numbers = append(names, w.Entry.Release), append(numbers, strconv.Itoa(w.Entry.Number))
	}
	return "owner=helm," + kube.In("name", names) + "," + kube.In("version", numbers)
}

// selectorFor returns one selector for all the wanted records. It returns "" if they should be read by name instead, as
// when most of what the selector matches would not be wanted.
func selectorFor(wants []Want) string {
	numbers := parallel.Group(wants, func(w Want) int { return w.Entry.Number })
	releases := parallel.Group(wants, func(w Want) *Release { return w.Release })
	selected := 0
	for _, sameRelease := range releases {
		for _, sameNumber := range numbers {
			if sameNumber[0].Entry.Number <= sameRelease[0].Release.Entries[0].Number {
				selected++
			}
		}
	}
	if len(wants) < 2 || len(releases) > maxNames || selected > 2*len(wants) {
		return ""
	}
	return selecting(wants)
}

func (r *Release) add(entry Entry, record *recordObject, readErr error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if readErr != nil {
		r.Problem = evidence.AsProblem(readErr)
		return
	}
	data := record.Data.Release
	entry.Created = record.Metadata.Created
	if entry.driver == kube.Secrets {
		inner, _ := base64.StdEncoding.DecodeString(data) // damage shows when the record is decoded
		data = string(inner)
	}
	revision, err := r.decode(entry, data)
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
	writers := record.Metadata.Writers
	if len(writers) > 0 {
		revision.Writer = writers[0].Manager
	}
	if !newest {
		r.packed[entry.Number] = data
	}
	r.Revisions = append(r.Revisions, revision)
	slices.SortFunc(r.Revisions, func(a, b *evidence.Revision) int { return cmp.Compare(b.Number, a.Number) })
}

func (r *Release) decode(entry Entry, data string) (*evidence.Revision, error) {
	// These are the fields of Helm's release.Release that rollcall uses, plus apply_method, which Helm 4 adds.
	var record struct {
		Info     *release.Info
		Chart    *chart.Chart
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
	if err := nested.CheckDepth(record.Config); err != nil {
		return nil, err
	}
	info := record.Info
	revision := &evidence.Revision{
		Number: entry.Number, Status: string(info.Status), Description: info.Description,
		Created: entry.Created, FirstDeployed: info.FirstDeployed.Time,
		Install: entry.Number == 1 || isInstall(info), ServerSide: record.Method == "ssa",
		Values: record.Config, Objects: evidence.Objects{}, Hooks: evidence.Objects{},
	}
	for _, hook := range record.Hooks {
		_ = r.parser.Parse(hook.Manifest, revision.Hooks) // one that cannot be parsed has made no object
	}
	if record.Chart != nil && record.Chart.Metadata != nil {
		revision.Chart, revision.ChartVersion = record.Chart.Metadata.Name, record.Chart.Metadata.Version
		if entry.Number == r.Entries[0].Number {
			r.chart = record.Chart
		}
	}
	return revision, r.parser.Parse(record.Manifest, revision.Objects)
}

// isInstall reports whether a revision is an install. Only an install sets both dates to the same instant. The
// description cannot be relied on: it is free text, and the provider repeats an imported release's "Install complete"
// on every later revision.
func isInstall(info *release.Info) bool {
	return !info.FirstDeployed.IsZero() && info.FirstDeployed.Equal(info.LastDeployed)
}

// asHelmReads makes the faster decoder accept what encoding/json does.
var asHelmReads = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// unpack decodes a record. Its errors never quote the content.
func unpack(data string, into any) error {
	raw, err := base64.StdEncoding.DecodeString(data)
	if err != nil || len(raw) == 0 {
		return errors.New("it is empty or not base64")
	}
	if bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
		if raw, err = gunzip(raw); err != nil {
			return err
		}
	}
	if json.Unmarshal(raw, into, asHelmReads) != nil {
		return errors.New("it is not a release in JSON")
	}
	return nil
}

func gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	// A gzip stream ends with its uncompressed size, so the buffer can be allocated once.
	size := min(int64(binary.LittleEndian.Uint32(packed[len(packed)-4:])), MaxRecord)
	unpacked := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = unpacked.ReadFrom(io.LimitReader(reader, MaxRecord+1))
	if unpacked.Len() > MaxRecord {
		return nil, textfile.TooLargeError{Limit: MaxRecord}
	}
	return unpacked.Bytes(), err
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
	var record release.Release
	if err := unpack(r.packed[revision.Number], &record); err != nil {
		return nil, err
	}
	if record.Chart == nil || record.Chart.Metadata == nil {
		return nil, errors.New("the record holds no chart")
	}
	return record.Chart, nil
}
