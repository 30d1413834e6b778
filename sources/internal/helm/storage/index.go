// Package storage reads the Secrets and ConfigMaps in which Helm records each revision of a release.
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

	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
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

// Index is the entries of each release by NAMESPACE/NAME, newest first.
type Index map[string][]Entry

// maxNames keeps a selector short; with more, all of the namespace's releases are listed.
const maxNames = 100

const notSuperseded = "owner=helm,status!=superseded"

// Search is the arguments of one call of ReadIndex.
type Search struct {
	Namespace string
	Names     []string
}

// Found is the results of one.
type Found struct {
	Index Index
	Err   error
}

// ReadIndexes makes several searches side by side, with lists across namespaces where those are cheaper.
func ReadIndexes(ctx context.Context, client *kube.Client, searches []Search, cached bool) []Found {
	var queries []kube.Query
	for _, search := range searches {
		query := indexQuery(kube.Query{Resource: kube.Secrets, Namespace: search.Namespace, Labels: notSuperseded, Cached: cached}, search.Names)
		queries = append(queries, query)
		// Named releases are nearly always in Secrets, and are then not looked for in ConfigMaps.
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

// ReadIndex lists the revisions of some releases, or with no names of all. An empty namespace
// means every one. The error matters only to releases that the index does not have. A cached
// index may be behind, so it must be confirmed by one that is not.
//
// Superseded revisions are nearly all of a long history, so they are left out where the newest of
// the rest is deployed, and so must be the newest of all.
func ReadIndex(ctx context.Context, client *kube.Client, namespace string, names []string, cached bool) (Index, error) {
	index, err := readIndex(ctx, client, kube.Query{Namespace: namespace, Labels: notSuperseded, Cached: cached}, names)
	var unsure []string
	for _, name := range names {
		if index[namespace+"/"+name] == nil && err == nil {
			unsure = append(unsure, name)
		}
	}
	for _, entries := range index {
		if entries[0].Status != "deployed" {
			unsure = append(unsure, entries[0].Release)
		}
	}
	if len(unsure) == 0 {
		return index, err
	}
	whole, wholeErr := ReadHistory(ctx, client, namespace, unsure)
	maps.DeleteFunc(index, func(_ string, entries []Entry) bool { return entries[0].Status != "deployed" })
	maps.Copy(index, whole)
	return index, cmp.Or(err, wholeErr)
}

// ReadHistory lists every revision of some releases.
func ReadHistory(ctx context.Context, client *kube.Client, namespace string, names []string) (Index, error) {
	return readIndex(ctx, client, kube.Query{Namespace: namespace, Labels: "owner=helm"}, names)
}

// readIndex tries Helm's ConfigMap driver for whatever the Secret driver lacks.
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
			if known := index[id]; err == nil && (known == nil || known[0].driver == driver) {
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

// Moved reports whether a release's newest record is not the one that it was.
func Moved(before, after []Entry) bool {
	return len(before) == 0 != (len(after) == 0) || len(before) > 0 && (before[0].Number != after[0].Number || before[0].version != after[0].version)
}

// Beside the newest revision, these many are read: of those that were applied in full, and of
// those that failed, whose objects Helm never cleans up after.
const (
	appliedRevisions = 2
	failedRevisions  = 4
)

// Recent picks the revisions worth reading, so that a long history costs no more than a short one.
// A number that the index lacks is superseded, or else pruned.
func Recent(entries []Entry) []Entry {
	if len(entries) == 0 {
		return nil
	}
	picked, incomplete := []Entry{entries[0]}, map[int]bool{}
	for _, entry := range entries[1:] {
		if incomplete[entry.Number] = entry.Status != "deployed" && entry.Status != "superseded"; incomplete[entry.Number] && len(picked) <= failedRevisions {
			picked = append(picked, entry)
		}
	}
	wanted := len(picked) + appliedRevisions
	for earlier := entries[0]; earlier.Number > 1 && len(picked) < wanted; {
		if earlier.Number--; !incomplete[earlier.Number] {
			picked = append(picked, earlier)
		}
	}
	return picked
}
