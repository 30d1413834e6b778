package storage

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Want asks ReadRevisions to read one revision and add it to a release.
type Want struct {
	Release *Release
	Entry   Entry
}

// record is the Secret or ConfigMap of one revision.
type record struct {
	metav1.ObjectMeta
	// packed is the revision as Helm encodes it.
	packed []byte
}

func fromSecret(secret corev1.Secret) record {
	return record{ObjectMeta: secret.ObjectMeta, packed: secret.Data["release"]}
}

func fromConfigMap(configMap corev1.ConfigMap) record {
	return record{ObjectMeta: configMap.ObjectMeta, packed: []byte(configMap.Data["release"])}
}

// ReadRevisions reads the wanted records, and adds them to their releases. It sets a release's Problem if that fails.
func ReadRevisions(ctx context.Context, client *kube.Client, wants []Want) {
	parallel.Each(parallel.Group(wants, func(w Want) kube.Resource { return w.Entry.driver }), func(sameDriver []Want) {
		if sameDriver[0].Entry.driver == kube.Secrets {
			driver[corev1.Secret](fromSecret).read(ctx, client, sameDriver)
		} else {
			driver[corev1.ConfigMap](fromConfigMap).read(ctx, client, sameDriver)
		}
	})
}

// driver is one of Helm's storage drivers. It takes a record out of the kind of object that it is stored in.
type driver[T any] func(T) record

func (d driver[T]) read(ctx context.Context, client *kube.Client, wants []Want) {
	across := d.listing(kube.ListAcross[T](ctx, client, queriesByAge(wants)))
	parallel.Each(parallel.Group(wants, func(w Want) string { return w.Entry.Namespace }), func(sameNamespace []Want) {
		d.readNamespace(ctx, client, sameNamespace, across)
	})
}

// readNamespace reads the wanted records of one namespace. It takes each record from the list across namespaces if that
// is up to date, otherwise from a list in this namespace, and otherwise gets it by name.
func (d driver[T]) readNamespace(ctx context.Context, client *kube.Client, wants []Want, across listing) {
	query := kube.Query{Resource: wants[0].Entry.driver, Namespace: wants[0].Entry.Namespace, Cached: true}
	query.Labels = selectorFor(slices.DeleteFunc(slices.Clone(wants), across.isCurrentFor))
	var listed []T
	var listErr error
	if query.Labels != "" {
		listed, listErr = kube.List[T](ctx, client, query)
	}
	here := d.listing(listed)
	parallel.Each(wants, func(w Want) {
		var found record
		var err error
		switch {
		case across.isCurrentFor(w):
			found = across.find(w.Entry)
		case listErr != nil:
			err = listErr
		case here.isCurrentFor(w):
			found = here.find(w.Entry)
		default:
			var object *T
			if object, err = kube.Get[T](ctx, client, query, w.Entry.object()); object != nil {
				found = d(*object)
			}
		}
		w.Release.add(w.Entry, found, err)
	})
}

// listing holds records that were listed from the API server's cache, by NAMESPACE/NAME.
type listing map[string]record

func (d driver[T]) listing(objects []T) listing {
	found := listing{}
	for _, object := range objects {
		each := d(object)
		found[each.Namespace+"/"+each.Name] = each
	}
	return found
}

// find returns the zero record if the listing lacks the entry's.
func (l listing) find(entry Entry) record { return l[entry.Namespace+"/"+entry.object()] }

// isCurrentFor reports whether the listing has a release's newest record at the same resource version as the index. If
// it does, the API server's cache also had every earlier write to the release's records.
func (l listing) isCurrentFor(w Want) bool {
	newest := w.Release.Entries[0]
	found := l.find(newest)
	return found.Name != "" && found.ResourceVersion == newest.version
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
