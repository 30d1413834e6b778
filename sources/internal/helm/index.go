// Package helm reads Helm's records, and renders charts as Helm would.
package helm

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Entry is one revision as its labels describe it, without its content.
type Entry struct {
	Namespace, Release string
	Number             int
	Status             string
	Created            time.Time

	object  string
	version string
	driver  kube.Resource
}

// Index is the entries of each release by NAMESPACE/NAME, newest first.
type Index map[string][]Entry

// maxNames keeps a selector short; with more, all of the namespace's releases are listed.
const maxNames = 100

// ReadIndex lists the revisions of some releases, or with no names of all. An empty namespace
// means every one. Helm's ConfigMap driver is tried for whatever the Secret driver lacks; the
// error matters only to releases that the index does not have.
func ReadIndex(ctx context.Context, client *kube.Client, namespace string, names []string) (Index, error) {
	index := Index{}
	var firstErr error
	for _, driver := range []kube.Resource{kube.Secrets, kube.ConfigMaps} {
		query := kube.Query{Resource: driver, Namespace: namespace, Labels: "owner=helm", MetadataOnly: true}
		if len(names) > 0 && len(names) <= maxNames {
			query.Labels += "," + kube.In("name", names)
		}
		records, err := kube.List[metav1.PartialObjectMetadata](ctx, client, query)
		firstErr = cmp.Or(firstErr, err)
		for _, record := range records {
			number, err := strconv.Atoi(record.Labels["version"])
			id := record.Namespace + "/" + record.Labels["name"]
			if known := index[id]; err == nil && (known == nil || known[0].driver == driver) {
				index[id] = append(known, Entry{
					Namespace: record.Namespace, Release: record.Labels["name"], Number: number, Status: record.Labels["status"],
					Created: record.CreationTimestamp.Time, object: record.Name, version: record.ResourceVersion, driver: driver,
				})
			}
		}
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return index[namespace+"/"+name] == nil }) {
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
	return len(before) == 0 != (len(after) == 0) || len(before) > 0 && (before[0].object != after[0].object || before[0].version != after[0].version)
}

// The revisions that are read: the newest few, and the newest few that failed, whose objects Helm
// never cleans up after.
const (
	recentRevisions = 4
	failedRevisions = 4
)

// Recent picks the entries worth reading, so that a long history costs no more than a short one.
func Recent(entries []Entry) []Entry {
	var picked []Entry
	failed, applied := 0, 0
	for i, entry := range entries {
		complete := entry.Status == "deployed" || entry.Status == "superseded"
		if i < recentRevisions || complete && applied < 2 || !complete && failed < failedRevisions {
			picked = append(picked, entry)
		}
		if complete {
			applied++
		} else {
			failed++
		}
	}
	return picked
}
