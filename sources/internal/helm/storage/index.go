// Package storage reads the Secrets and ConfigMaps in which Helm records each revision of a release.
//
// Reading takes two steps. ReadIndex lists only the records' labels, which show which revisions exist. ReadRevisions
// then downloads and decodes the few revisions that Recent picks.
package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Entry is one revision as its labels describe it, without its content.
type Entry struct {
	Namespace, Release string
	Number             int
	Status             string
	Created            time.Time

	version string
	driver  kube.Resource
}

// object is the name of the entry's Secret or ConfigMap.
func (e Entry) object() string { return fmt.Sprintf("sh.helm.release.v1.%s.v%d", e.Release, e.Number) }

// Index holds the entries of each release, newest first. The key is NAMESPACE/NAME.
type Index map[string][]Entry

// maxNames limits the release names in a selector. With more names, all of the namespace's releases are listed.
const maxNames = 100

const notSuperseded = "owner=helm,status!=superseded"

// Search is the arguments of one call of ReadIndex.
type Search struct {
	Namespace string
	Names     []string
}

// Found holds the results of one Search.
type Found struct {
	Index Index
	Err   error
}

// ReadIndexes runs several searches concurrently. It uses lists across all namespaces where those are cheaper.
func ReadIndexes(ctx context.Context, client *kube.Client, searches []Search, cached bool) []Found {
	var queries []kube.Query
	for _, search := range searches {
		query := kube.Query{Resource: kube.Secrets, Namespace: search.Namespace, Labels: notSuperseded, Cached: cached}
		query = indexQuery(query, search.Names)
		queries = append(queries, query)
		// Releases are nearly always stored in Secrets. A search for specific names stops once it has found them there,
		// so only a search for all releases plans to list ConfigMaps.
		if len(search.Names) == 0 {
			query.Resource = kube.ConfigMaps
			queries = append(queries, query)
		}
	}
	ahead := client.ReadAhead(ctx, kube.PlanOf[metav1.PartialObjectMetadata](queries))
	return parallel.Map(searches, func(search Search) Found {
		index, err := ReadIndex(ctx, ahead, search.Namespace, search.Names, cached)
		return Found{Index: index, Err: err}
	})
}

func indexQuery(query kube.Query, names []string) kube.Query {
	query.MetadataOnly = true
	if len(names) > 0 && len(names) <= maxNames {
		query.Labels += "," + kube.In("name", names)
	}
	return query
}

// ReadIndex lists the revisions of the named releases, or of all releases if names is empty. An empty namespace means
// every namespace. An error only affects releases that are missing from the returned index. With cached, the index may
// be out of date, so the caller must confirm it with an uncached call.
//
// Nearly all revisions in a long history are superseded, so the first list leaves those out. If the newest remaining
// revision is deployed, it must be the newest of all. For any other release, the whole history is listed.
func ReadIndex(ctx context.Context, client *kube.Client, namespace string, names []string, cached bool) (Index, error) {
	index, err := readIndex(ctx, client, kube.Query{Namespace: namespace, Labels: notSuperseded, Cached: cached}, names)
	var needHistory []string
	for _, name := range names {
		if index[namespace+"/"+name] == nil && err == nil {
			needHistory = append(needHistory, name)
		}
	}
	for _, entries := range index {
		if entries[0].Status != "deployed" {
			needHistory = append(needHistory, entries[0].Release)
		}
	}
	if len(needHistory) == 0 {
		return index, err
	}
	whole, wholeErr := ReadHistory(ctx, client, namespace, needHistory)
	maps.DeleteFunc(index, func(_ string, entries []Entry) bool { return entries[0].Status != "deployed" })
	maps.Copy(index, whole)
	return index, cmp.Or(err, wholeErr)
}

// ReadHistory lists every revision of some releases.
func ReadHistory(ctx context.Context, client *kube.Client, namespace string, names []string) (Index, error) {
	return readIndex(ctx, client, kube.Query{Namespace: namespace, Labels: "owner=helm"}, names)
}

// readIndex lists records in Secrets. It then lists those in ConfigMaps, which is Helm's other storage driver, unless
// every named release has been found.
func readIndex(ctx context.Context, client *kube.Client, query kube.Query, names []string) (Index, error) {
	query = indexQuery(query, names)
	index := Index{}
	var firstErr error
	for _, driver := range []kube.Resource{kube.Secrets, kube.ConfigMaps} {
		query.Resource = driver
		records, err := kube.List[metav1.PartialObjectMetadata](ctx, client, query)
		firstErr = cmp.Or(firstErr, err)
		for _, record := range records {
			number, err := strconv.Atoi(record.Labels["version"])
			id := record.Namespace + "/" + record.Labels["name"]
			known := index[id]
			if err == nil && (known == nil || known[0].driver == driver) {
				index[id] = append(known, Entry{
					Namespace: record.Namespace, Release: record.Labels["name"], Number: number, Status: record.Labels["status"],
					Created: record.CreationTimestamp.Time, version: record.ResourceVersion, driver: driver,
				})
			}
		}
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return index[query.Namespace+"/"+name] == nil }) {
			break
		}
	}
	for _, entries := range index {
		slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(b.Number, a.Number) })
	}
	return index, firstErr
}

// Moved reports whether a release's newest record was added, removed or modified between two reads of the index.
func Moved(before, after []Entry) bool {
	if len(before) == 0 || len(after) == 0 {
		return len(before) != len(after)
	}
	return before[0].Number != after[0].Number || before[0].version != after[0].version
}

// These say how many revisions are read in addition to the newest one. Failed revisions are read because Helm never
// cleans up the objects that they created.
const (
	appliedRevisions = 2
	failedRevisions  = 4
)

// Recent picks the revisions that are worth reading, so that a long history costs no more than a short one. A revision
// number that is missing from the index belongs to a revision that was superseded or pruned. For such a revision,
// Recent makes an entry from the number alone.
func Recent(entries []Entry) []Entry {
	if len(entries) == 0 {
		return nil
	}
	picked, incomplete := []Entry{entries[0]}, map[int]bool{}
	for _, entry := range entries[1:] {
		incomplete[entry.Number] = entry.Status != "deployed" && entry.Status != "superseded"
		if incomplete[entry.Number] && len(picked) <= failedRevisions {
			picked = append(picked, entry)
		}
	}
	wanted := len(picked) + appliedRevisions
	for earlier := entries[0]; earlier.Number > 1 && len(picked) < wanted; {
		earlier.Number--
		if !incomplete[earlier.Number] {
			picked = append(picked, earlier)
		}
	}
	return picked
}
