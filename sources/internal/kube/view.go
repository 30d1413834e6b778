package kube

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// request is one list or, if it has a name, one get.
type request struct {
	Query
	connection *Connection
	name       string
	decoder    decoder
}

func (r request) key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.namespace(), Name: r.name}
}

// selector is nil if the query's labels are malformed.
func (q Query) selector() labels.Selector {
	selector, _ := labels.Parse(q.Labels) // the API server will say what is wrong
	return selector
}

// view is the objects that a request selected, at one resource version.
type view struct {
	request
	// version is where a watch resumes. It is empty for a get that found nothing.
	version string
	items   map[types.NamespacedName]item
	// parts is set on a list across namespaces that stands for narrower ones. It holds their
	// selectors by namespace, and the view has only what those select.
	parts map[string][]labels.Selector
}

func newView(r request, parts map[string][]labels.Selector, found reply) *view {
	v := &view{request: r, version: found.version, parts: parts, items: map[types.NamespacedName]item{}}
	for _, each := range found.items {
		if v.wants(each) {
			v.items[each.key] = each
		}
	}
	return v
}

// wants reports whether an object that the view's request selects belongs in the view.
func (v *view) wants(object item) bool {
	selects := func(selector labels.Selector) bool { return selector.Matches(object.labels) }
	return v.parts == nil || slices.ContainsFunc(v.parts[object.key.Namespace], selects)
}

// covers reports whether the view has all that the server would answer to a request.
func (v *view) covers(r request) bool {
	if v.connection != r.connection || v.Resource != r.Resource || v.decoder != r.decoder || v.MetadataOnly != r.MetadataOnly {
		return false
	}
	if r.name != "" {
		// That a list lacks an object does not show it to be absent, since its labels may have changed.
		_, held := v.items[r.key()]
		return held || v.key() == r.key()
	}
	if v.name != "" || v.Fields != r.Fields {
		return false
	}
	if v.parts == nil {
		return v.namespace() == r.namespace() && includes(v.selector(), r.selector())
	}
	return slices.ContainsFunc(v.parts[r.namespace()], func(part labels.Selector) bool { return includes(part, r.selector()) })
}

// answer returns what the server would, in its order, to a request that the view covers.
func (v *view) answer(r request) []item {
	if r.name != "" {
		if object, held := v.items[r.key()]; held {
			return []item{object}
		}
		return nil
	}
	var found []item
	selector, namespace := r.selector(), r.namespace()
	for key, object := range v.items {
		if (namespace == "" || key.Namespace == namespace) && selector.Matches(object.labels) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b item) int { return cmp.Compare(a.key.String(), b.key.String()) })
	return found
}

// metadataOnly returns the view that a request for only the objects' metadata would give.
func (v *view) metadataOnly() *view {
	r := v.request
	r.MetadataOnly, r.Cached, r.decoder = true, false, decodeAs[metav1.PartialObjectMetadata]{}
	found := reply{version: v.version}
	for _, object := range v.items {
		object.value = nil
		found.items = append(found.items, object)
	}
	return newView(r, v.parts, found)
}

// within returns the part of the view that is in some namespaces, or nil if there is none.
func (v *view) within(namespaces sets.Set[string]) *view {
	if v.parts == nil {
		if namespaces.Has(v.namespace()) {
			return v
		}
		return nil
	}
	parts := maps.Clone(v.parts)
	maps.DeleteFunc(parts, func(namespace string, _ []labels.Selector) bool { return !namespaces.Has(namespace) })
	if len(parts) == 0 {
		return nil
	}
	return newView(v.request, parts, reply{version: v.version, items: slices.Collect(maps.Values(v.items))})
}

// includes reports whether broad selects all that narrow does. It may say no where that is hard to see.
func includes(broad, narrow labels.Selector) bool {
	if broad == nil || narrow == nil {
		return false
	}
	needed, _ := broad.Requirements()
	given, _ := narrow.Requirements()
	for _, need := range needed {
		if !slices.ContainsFunc(given, func(have labels.Requirement) bool { return implies(have, need) }) {
			return false
		}
	}
	return true
}

func implies(have, need labels.Requirement) bool {
	if have.Key() == need.Key() && have.Operator() == selection.In && need.Operator() == selection.In {
		return need.Values().IsSuperset(have.Values())
	}
	return have.Equal(need)
}
