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

// request is a list, or a get if name is set.
type request struct {
	Query
	connection *Connection
	name       string
	decoder    decoder
}

func (r request) key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.namespace(), Name: r.name}
}

// selector parses the query's label selector. It returns nil if the selector is malformed.
func (q Query) selector() labels.Selector {
	selector, _ := labels.Parse(q.Labels) // the API server will say what is wrong
	return selector
}

// view holds the objects that one request returned, at one resource version.
type view struct {
	request
	// version is the resource version from which a watch resumes. It is empty for a get that found nothing.
	version string
	items   map[types.NamespacedName]item
	// parts is set if the view is a list across all namespaces that replaces several narrower lists. It holds the
	// selectors of those lists, by namespace. The view keeps only the objects that they select.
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

// wants reports whether an object from the reply belongs in the view, given the view's parts.
func (v *view) wants(object item) bool {
	selects := func(selector labels.Selector) bool { return selector.Matches(object.labels) }
	return v.parts == nil || slices.ContainsFunc(v.parts[object.key.Namespace], selects)
}

// covers reports whether the view holds every object that the server would return for a request.
func (v *view) covers(r request) bool {
	if v.connection != r.connection || v.Resource != r.Resource || v.decoder != r.decoder || v.MetadataOnly != r.MetadataOnly {
		return false
	}
	if r.name != "" {
		// An object that is missing from a list may still exist with different labels. Only a get for the same name
		// shows that it is absent.
		_, inView := v.items[r.key()]
		return inView || v.key() == r.key()
	}
	if v.name != "" || v.Fields != r.Fields {
		return false
	}
	if v.parts == nil {
		return v.namespace() == r.namespace() && includes(v.selector(), r.selector())
	}
	return slices.ContainsFunc(v.parts[r.namespace()], func(part labels.Selector) bool { return includes(part, r.selector()) })
}

// answer returns the objects that the server would return for a request, in the same order. The view must cover the
// request.
func (v *view) answer(r request) []item {
	if r.name != "" {
		if object, inView := v.items[r.key()]; inView {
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

// metadataOnly returns a copy of the view without the objects' bodies, whose request asks only for metadata.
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

// within returns the part of the view that is in the given namespaces, or nil if there is none.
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

// includes reports whether broad selects every object that narrow selects. It may wrongly return false, but never
// wrongly true.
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

// implies reports whether every object that meets the requirement have also meets the requirement need.
func implies(have, need labels.Requirement) bool {
	if have.Key() == need.Key() && have.Operator() == selection.In && need.Operator() == selection.In {
		return need.Values().IsSuperset(have.Values())
	}
	return have.Equal(need)
}
