package kube

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/parallel"
)

// One list across all namespaces can replace a list in each of many namespaces. The API server then has to scan every
// object of the kind, so rollcall does this only if the cluster has few enough of them.
const (
	// minNamespaces is the fewest namespaces for which merging is tried. With fewer, the requests saved do not make up
	// for the extra request that counts the objects.
	minNamespaces = 5
	// scannedPerRequest is how many objects the server may scan for each request that merging saves. sentPerRequest is
	// the lower limit for a list that may also return every object that it scans.
	scannedPerRequest = 200
	sentPerRequest    = 20
)

// Plan describes lists that are about to be requested, each in one namespace, so that ReadAhead can merge them.
type Plan struct {
	decoder decoder
	queries []Query
}

// PlanOf returns the plan for calling List[T] with each query, or Get[T] for objects that the queries select.
func PlanOf[T any](queries []Query) Plan { return Plan{decoder: decodeAs[T]{}, queries: queries} }

// ReadAhead replaces the planned lists with lists across all namespaces, where that is permitted and cheaper. It
// returns a client that answers from the results where it can, and asks the server otherwise. The results are never
// refreshed, so use the returned client for only one stage of a read.
func (c *Client) ReadAhead(ctx context.Context, plans ...Plan) *Client {
	copied := *c
	copied.readAhead = c.readAcross(ctx, plans)
	return &copied
}

// ListAcross merges the queries within each group into lists across all namespaces, where that is cheaper, and returns
// the objects found. Queries that are not worth merging are not sent at all.
func ListAcross[T any](ctx context.Context, c *Client, groups [][]Query) []T {
	plans := make([]Plan, len(groups))
	for i, queries := range groups {
		plans[i] = PlanOf[T](queries)
	}
	var items []item
	for _, v := range c.readAcross(ctx, plans) {
		items = slices.AppendSeq(items, maps.Values(v.items))
	}
	return valuesOf[T](items)
}

// readAcross sends the merged lists that are worth sending. It ignores errors: the caller then falls back on the
// planned lists, which report any error that persists.
func (c *Client) readAcross(ctx context.Context, plans []Plan) []*view {
	var candidates []*mergedQuery
	for _, plan := range plans {
		candidates = append(candidates, plan.merge()...)
	}
	candidates = slices.DeleteFunc(candidates, func(m *mergedQuery) bool { return len(m.parts) < minNamespaces })
	views := parallel.Map(candidates, func(m *mergedQuery) *view {
		if c.count(ctx, m.first.Resource) > m.budget() {
			return nil
		}
		r := request{Query: m.query(), connection: c.Connection, decoder: m.decoder}
		found, err := r.send(ctx)
		if err != nil {
			return nil
		}
		v := newView(r, m.parts, found)
		c.session.record(v)
		return v
	})
	return slices.DeleteFunc(views, func(v *view) bool { return v == nil })
}

// uncounted is the count for a kind whose objects could not be counted. It exceeds every budget.
const uncounted = math.MaxInt64

// count returns how many objects of a kind the cluster has. It lists one object, and reads how many remain.
func (c *Client) count(ctx context.Context, resource Resource) int64 {
	total, _ := c.counts.Get(resource, func() (int64, error) {
		if _, refused := c.refusedAcross.Load(resource); refused {
			return uncounted, nil
		}
		query := Query{Resource: resource, MetadataOnly: true}
		r := request{Query: query, connection: c.Connection, decoder: decodeAs[metav1.PartialObjectMetadata]{}}
		items, list, err := r.page(ctx, metav1.ListOptions{Limit: 1})
		switch {
		case apierrors.IsForbidden(err):
			c.refusedAcross.Store(resource, true)
		case err == nil && list.RemainingItemCount != nil:
			return int64(len(items)) + *list.RemainingItemCount, nil
		case err == nil && list.Continue == "":
			return int64(len(items)), nil
		}
		return uncounted, nil
	})
	return total
}

// mergedQuery combines queries that differ only in their namespace and in the values of their `in` requirements. For
// example, `app in (a)` in one namespace and `app in (b)` in another become `app in (a,b)` across all namespaces.
type mergedQuery struct {
	decoder decoder
	first   Query
	// values holds, for each label, the union of the queries' `in` values. common holds the other requirements, which
	// all the queries share.
	values map[string]sets.Set[string]
	common []string
	// parts holds the selectors of the original queries, by namespace.
	parts map[string][]labels.Selector
}

// merge combines the plan's queries into as few as possible. It skips queries that are malformed or have no namespace.
func (p Plan) merge() []*mergedQuery {
	type shape struct {
		Query
		inLabels string
	}
	var all []*mergedQuery
	open := map[shape]*mergedQuery{}
	for _, q := range p.queries {
		selector := q.selector()
		if selector == nil || q.namespace() == "" {
			continue
		}
		values, common := split(selector)
		key := shape{Query: q, inLabels: strings.Join(slices.Sorted(maps.Keys(values)), ",")}
		key.Namespace, key.Labels = "", strings.Join(common, ",")
		m := open[key]
		if m == nil || !m.hasRoomFor(values) {
			m = &mergedQuery{
				decoder: p.decoder, first: q, common: common,
				values: map[string]sets.Set[string]{}, parts: map[string][]labels.Selector{},
			}
			open[key] = m
			all = append(all, m)
		}
		for label, more := range values {
			m.values[label] = more.Union(m.values[label])
		}
		m.parts[q.Namespace] = append(m.parts[q.Namespace], selector)
	}
	return all
}

// split returns the values of a selector's `in` requirements by label, and its other requirements.
func split(selector labels.Selector) (values map[string]sets.Set[string], others []string) {
	values = map[string]sets.Set[string]{}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Operator() == selection.In && values[requirement.Key()] == nil {
			values[requirement.Key()] = sets.New(requirement.ValuesUnsorted()...)
		} else {
			others = append(others, requirement.String())
		}
	}
	return values, others
}

// hasRoomFor reports whether more values can be added without making the selector too long.
func (m *mergedQuery) hasRoomFor(values map[string]sets.Set[string]) bool {
	for label, more := range values {
		if more.Union(m.values[label]).Len() > maxSelectorValues {
			return false
		}
	}
	return true
}

func (m *mergedQuery) query() Query {
	requirements := slices.Clone(m.common)
	for _, label := range slices.Sorted(maps.Keys(m.values)) {
		requirements = append(requirements, In(label, m.values[label].UnsortedList()))
	}
	q := m.first
	q.Namespace, q.Labels = "", strings.Join(requirements, ",")
	return q
}

// budget returns the most objects of the kind that the cluster may have for the merged list to be worth sending.
func (m *mergedQuery) budget() int64 {
	// The reply is small if the selector names specific values, if it selects only warning events, or if it asks for
	// the metadata of only some objects.
	if len(m.values) > 0 || m.first.Resource == events || m.first.MetadataOnly && len(m.common) > 0 {
		return int64(len(m.parts)) * scannedPerRequest
	}
	return int64(len(m.parts)) * sentPerRequest
}
