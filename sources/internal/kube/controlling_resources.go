package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/internal/writers"
)

const (
	// maxKindsSearched prevents listing every custom kind in a cluster that has very many, such as one that runs
	// Crossplane.
	maxKindsSearched = 200
	// wideSearchTimeout limits the search of all custom kinds, so that a broken conversion webhook for an unrelated
	// kind cannot hold up the verification.
	wideSearchTimeout = 30 * time.Second
)

// unknownManager is a field manager that wrote to an object, where nothing in the object explains why it did.
type unknownManager struct {
	manager     string
	ref         evidence.Ref
	live        *evidence.LiveObject
	controlling evidence.ControllingResource
}

func (m *unknownManager) isExplained() bool { return m.controlling.Resource != evidence.Ref{} }

func (m *unknownManager) namedAfter(kind Resource) bool {
	return writers.NamedAfter(m.manager, kind.Group(), kind.Kind)
}

// ReadControllingResources looks for the custom resources that tell a controller to write to the units' live objects.
// It sends no request unless some object has a field manager whose writes are unexplained.
//
// It first searches the kinds that such a manager is named after, and then all other custom kinds.
func (c *Client) ReadControllingResources(ctx context.Context, units []*evidence.Unit) {
	managers := unknownManagersOf(units)
	if len(managers) == 0 {
		return
	}
	// Most of the objects that the search lists are unrelated to the units, so they are not recorded for watching.
	c = c.WithSession(nil)
	var likely, others []Resource
	for _, kind := range c.customKinds() {
		if slices.ContainsFunc(managers, func(m *unknownManager) bool { return m.namedAfter(kind) }) {
			likely = append(likely, kind)
		} else {
			others = append(others, kind)
		}
	}
	c.searchKinds(ctx, likely, managers)
	if len(others) <= maxKindsSearched {
		ctx, cancel := context.WithTimeout(ctx, wideSearchTimeout)
		defer cancel()
		c.searchKinds(ctx, others, slices.DeleteFunc(slices.Clone(managers), (*unknownManager).isExplained))
	}
	for _, m := range managers {
		if m.live.ControllingResources == nil {
			m.live.ControllingResources = map[string]evidence.ControllingResource{}
		}
		m.controlling.NoneExist = m.controlling.NoneExist && !m.isExplained() && m.controlling.Problem == nil
		m.live.ControllingResources[m.manager] = m.controlling
	}
}

// KeepControllingResources copies the controlling resources that an earlier read found to a new read. Otherwise every
// read during a wait would list every custom kind again. A search that failed, or that showed that no such resource
// exists, is not copied: that result can cause a finding, so the search is repeated.
func KeepControllingResources(earlier, current map[evidence.Ref]*evidence.LiveObject) {
	for ref, live := range current {
		if before := earlier[ref]; before != nil {
			live.ControllingResources = maps.Clone(before.ControllingResources)
			maps.DeleteFunc(live.ControllingResources, func(_ string, found evidence.ControllingResource) bool {
				return found.NoneExist || found.Problem != nil
			})
		}
	}
}

func unknownManagersOf(units []*evidence.Unit) []*unknownManager {
	var managers []*unknownManager
	for _, unit := range units {
		for _, ref := range unit.Newest().Objects.Refs() {
			live := unit.Live[ref]
			for _, writer := range writers.Of(live.Body, unit.Tool) {
				_, known := live.ControllingResources[writer.Name]
				if !known && writer.NeedsControllingResource(ref) {
					managers = append(managers, &unknownManager{manager: writer.Name, ref: ref, live: live})
				}
			}
		}
	}
	return managers
}

// customKinds returns the kinds that the cluster serves in addition to the built-in ones, each at one version.
func (c *Client) customKinds() []Resource {
	var kinds []Resource
	seen := map[string]bool{}
	for _, capability := range c.Capabilities() {
		apiVersion, kind := path.Dir(capability), path.Base(capability)
		group := GroupOf(apiVersion)
		isCustom := strings.Contains(group, ".") && !isServerGroup(group) && schema.Builtin(apiVersion, kind) == nil
		if !isCustom || seen[group+"/"+kind] {
			continue
		}
		seen[group+"/"+kind] = true
		if resource, err := c.Resource(apiVersion, kind); err == nil {
			kinds = append(kinds, resource)
		}
	}
	return kinds
}

// isServerGroup recognises the API groups that are not custom resources, although rollcall has no built-in schema for
// them.
func isServerGroup(group string) bool {
	return group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io" ||
		strings.HasSuffix(group, "metrics.k8s.io")
}

// listing is the result of listing one custom kind.
type listing struct {
	kind      Resource
	resources []map[string]any
	// failed holds the error of the list for each namespace in which an unknown manager wrote to an object.
	failed map[string]error
}

func (c *Client) searchKinds(ctx context.Context, kinds []Resource, managers []*unknownManager) {
	if len(managers) == 0 {
		return
	}
	for _, found := range parallel.Map(kinds, func(kind Resource) listing { return c.listFor(ctx, kind, managers) }) {
		for _, m := range managers {
			m.consider(found)
		}
	}
}

// consider looks among the resources of one kind for the one that explains the manager's writes. That resource must
// refer to the written object. Its kind must also be one that the manager is named after, or else the manager must
// write its status.
func (m *unknownManager) consider(found listing) {
	if m.isExplained() {
		return
	}
	isNamedAfterKind := m.namedAfter(found.kind)
	if isNamedAfterKind {
		m.controlling.NoneExist = true
		m.controlling.Problem = cmp.Or(m.controlling.Problem, evidence.AsProblem(found.failed[m.ref.Namespace]))
	}
	for _, resource := range found.resources {
		if (isNamedAfterKind || writers.WritesStatus(resource, m.manager)) && writers.RefersTo(resource, m.ref, m.live.Body) {
			m.controlling = evidence.ControllingResource{Resource: evidence.Ref{
				Group: found.kind.Group(), Kind: found.kind.Kind,
				Namespace: nested.String(resource, "metadata", "namespace"),
				Name:      nested.String(resource, "metadata", "name"),
			}}
			return
		}
	}
}

// listFor lists a kind across the cluster. If that is forbidden, it lists the kind in the namespaces of the managers'
// objects.
func (c *Client) listFor(ctx context.Context, kind Resource, managers []*unknownManager) listing {
	found := listing{kind: kind, failed: map[string]error{}}
	isNamedAfterKind := slices.ContainsFunc(managers, func(m *unknownManager) bool { return m.namedAfter(kind) })
	list := func(namespace string) ([]map[string]any, error) {
		query := Query{Resource: kind, Namespace: namespace}
		if isNamedAfterKind {
			return List[map[string]any](ctx, c, query)
		}
		return c.listIfWritten(ctx, query, managers)
	}
	everywhere, err := list("")
	found.resources = everywhere
	tryNamespaces := errors.Is(err, ErrForbidden) && kind.Namespaced
	for _, group := range parallel.Group(managers, func(m *unknownManager) string { return m.ref.Namespace }) {
		namespace := group[0].ref.Namespace
		if tryNamespaces && namespace != "" {
			var here []map[string]any
			here, err = list(namespace)
			found.resources = append(found.resources, here...)
			// If no manager is named after this kind, it is unlikely to matter. So stop at the first error instead of
			// collecting one in every namespace.
			tryNamespaces = isNamedAfterKind || err == nil
		}
		found.failed[namespace] = err
	}
	return found
}

// listIfWritten first lists only the metadata of a kind. It lists the full objects only if one of the managers writes
// the status of at least one of them.
func (c *Client) listIfWritten(ctx context.Context, query Query, managers []*unknownManager) ([]map[string]any, error) {
	probe := query
	probe.MetadataOnly = true
	metadata, err := List[map[string]any](ctx, c, probe)
	for _, sameManager := range parallel.Group(managers, func(m *unknownManager) string { return m.manager }) {
		isWritten := func(resource map[string]any) bool { return writers.WritesStatus(resource, sameManager[0].manager) }
		if slices.ContainsFunc(metadata, isWritten) {
			return List[map[string]any](ctx, c, query)
		}
	}
	return nil, err
}
