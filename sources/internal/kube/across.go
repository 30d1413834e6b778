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

	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// One list across the cluster can replace a list in each of many namespaces. But the server then
// goes through every object of the kind, so that is done only if there are few enough.
const (
	// minNamespaces is where the saving outweighs the request that counts the objects.
	minNamespaces = 5
	// scannedPerRequest is how many objects the server may go through for each request that is
	// saved, and sentPerRequest how many if it may also send them all.
	scannedPerRequest = 200
	sentPerRequest    = 20
)

// Plan is lists, each in one namespace, that are about to be asked for.
type Plan struct {
	decoder decoder
	queries []Query
}

// PlanOf announces calls of List[T] with these queries, or of Get[T] for objects that they select.
func PlanOf[T any](queries []Query) Plan { return Plan{decoder: decodeAs[T]{}, queries: queries} }

// ReadAhead lists across namespaces where that is allowed, and cheaper than the planned lists. It returns a client that
// answers from those lists where it can. They grow stale, so use that client for only one stage of a read.
func (c *Client) ReadAhead(ctx context.Context, plans ...Plan) *Client {
	copied := *c
	copied.readAhead = c.readAcross(ctx, plans)
	return &copied
}

// ListAcross returns the objects of those of the queries that are cheaper to list across namespaces.
// It merges only queries of the same group.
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

// readAcross reports no error, since the planned lists will then be sent, and meet it themselves.
func (c *Client) readAcross(ctx context.Context, plans []Plan) []*view {
	var candidates []*merged
	for _, plan := range plans {
		candidates = append(candidates, plan.merge()...)
	}
	candidates = slices.DeleteFunc(candidates, func(m *merged) bool { return len(m.parts) < minNamespaces })
	views := parallel.Map(candidates, func(m *merged) *view {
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

// uncounted is more than any budget.
const uncounted = math.MaxInt64

// count asks how many objects of a kind the cluster has, which the first page of a list says.
func (c *Client) count(ctx context.Context, resource Resource) int64 {
	total, _ := c.counts.Get(resource, func() (int64, error) {
		if _, refused := c.refusedAcross.Load(resource); refused {
			return uncounted, nil
		}
		r := request{
			Query: Query{Resource: resource, MetadataOnly: true}, connection: c.Connection, decoder: decodeAs[metav1.PartialObjectMetadata]{},
		}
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

// merged is queries that differ only in their namespace, and in the values of their `in` requirements.
type merged struct {
	decoder decoder
	first   Query
	// values holds the union of those values, by label, and common the other requirements.
	values map[string]sets.Set[string]
	common []string
	parts  map[string][]labels.Selector
}

func (p Plan) merge() []*merged {
	type shape struct {
		Query
		inLabels string
	}
	var all []*merged
	open := map[shape]*merged{}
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
			m = &merged{decoder: p.decoder, first: q, common: common, values: map[string]sets.Set[string]{}, parts: map[string][]labels.Selector{}}
			open[key], all = m, append(all, m)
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

func (m *merged) hasRoomFor(values map[string]sets.Set[string]) bool {
	for label, more := range values {
		if more.Union(m.values[label]).Len() > maxSelectorValues {
			return false
		}
	}
	return true
}

func (m *merged) query() Query {
	requirements := slices.Clone(m.common)
	for _, label := range slices.Sorted(maps.Keys(m.values)) {
		requirements = append(requirements, In(label, m.values[label].UnsortedList()))
	}
	q := m.first
	q.Namespace, q.Labels = "", strings.Join(requirements, ",")
	return q
}

// budget is the most objects that the cluster may have of the kind.
func (m *merged) budget() int64 {
	// Few of them are sent if the selector names ours, or takes only warnings or some metadata.
	if len(m.values) > 0 || m.first.Resource == events || m.first.MetadataOnly && len(m.common) > 0 {
		return int64(len(m.parts)) * scannedPerRequest
	}
	return int64(len(m.parts)) * sentPerRequest
}
