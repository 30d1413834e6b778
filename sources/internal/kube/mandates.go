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
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/internal/writers"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

const (
	// maxKindsSearched keeps us from listing every kind of a cluster that has very many, such as Crossplane's.
	maxKindsSearched = 200
	// wideSearchTimeout keeps a stranger's broken conversion webhook from holding up the verification.
	wideSearchTimeout = 30 * time.Second
)

// suspect is software that wrote to an object, for no reason that the object itself shows.
type suspect struct {
	manager string
	ref     evidence.Ref
	live    *evidence.LiveObject
	mandate evidence.ControllingResource
}

func (s *suspect) cleared() bool { return s.mandate.Resource != evidence.Ref{} }

func (s *suspect) namedAfter(kind Resource) bool {
	return writers.NamedAfter(s.manager, kind.Group(), kind.Kind)
}

// ReadMandates looks for the custom resources that put software in charge of the units' live
// objects. It sends no request unless some software has written one without a known reason.
func (c *Client) ReadMandates(ctx context.Context, units []*evidence.Unit) {
	suspects := suspectsIn(units)
	if len(suspects) == 0 {
		return
	}
	// Most of what the search lists is a stranger's, and not worth a watch.
	ctx = Detached(ctx)
	var likely, others []Resource
	for _, kind := range c.customKinds() {
		if slices.ContainsFunc(suspects, func(s *suspect) bool { return s.namedAfter(kind) }) {
			likely = append(likely, kind)
		} else {
			others = append(others, kind)
		}
	}
	c.searchKinds(ctx, likely, suspects)
	if open := slices.DeleteFunc(slices.Clone(suspects), (*suspect).cleared); len(others) <= maxKindsSearched {
		ctx, cancel := context.WithTimeout(ctx, wideSearchTimeout)
		defer cancel()
		c.searchKinds(ctx, others, open)
	}
	for _, s := range suspects {
		if s.live.ControllingResources == nil {
			s.live.ControllingResources = map[string]evidence.ControllingResource{}
		}
		s.mandate.NoneExist = s.mandate.NoneExist && !s.cleared() && s.mandate.Problem == nil
		s.live.ControllingResources[s.manager] = s.mandate
	}
}

// KeepMandates carries what an earlier read found over to a new one, so that a wait does not list
// every custom kind each second. What would raise an alarm by itself is looked for again.
func KeepMandates(earlier, current map[evidence.Ref]*evidence.LiveObject) {
	for ref, live := range current {
		if before := earlier[ref]; before != nil {
			live.ControllingResources = maps.Clone(before.ControllingResources)
			maps.DeleteFunc(live.ControllingResources, func(_ string, m evidence.ControllingResource) bool { return m.NoneExist || m.Problem != nil })
		}
	}
}

func suspectsIn(units []*evidence.Unit) []*suspect {
	var suspects []*suspect
	for _, unit := range units {
		for _, ref := range unit.Newest().Objects.Refs() {
			live := unit.Live[ref]
			for _, writer := range writers.Of(live.Body, unit.Tool) {
				if _, known := live.ControllingResources[writer.Name]; !known && writer.NeedsMandate(ref) {
					suspects = append(suspects, &suspect{manager: writer.Name, ref: ref, live: live})
				}
			}
		}
	}
	return suspects
}

// customKinds returns the kinds that the cluster serves besides Kubernetes' own, each at one version.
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

// isServerGroup recognises the groups that have no built-in schema, and yet no custom resources.
func isServerGroup(group string) bool {
	return group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io" ||
		strings.HasSuffix(group, "metrics.k8s.io")
}

// listing is what was read of one kind.
type listing struct {
	kind      Resource
	resources []map[string]any
	// failed holds the errors, by the namespace of the suspects that they concern.
	failed map[string]error
}

func (c *Client) searchKinds(ctx context.Context, kinds []Resource, suspects []*suspect) {
	if len(suspects) == 0 {
		return
	}
	for _, found := range parallel.Map(kinds, func(kind Resource) listing { return c.listFor(ctx, kind, suspects) }) {
		for _, s := range suspects {
			s.consider(found)
		}
	}
}

func (s *suspect) consider(found listing) {
	if s.cleared() {
		return
	}
	namesake := s.namedAfter(found.kind)
	if namesake {
		s.mandate.NoneExist = true
		s.mandate.Problem = cmp.Or(s.mandate.Problem, evidence.AsProblem(found.failed[s.ref.Namespace]))
	}
	for _, resource := range found.resources {
		if (namesake || writers.WritesStatus(resource, s.manager)) && writers.Names(resource, s.ref, s.live.Body) {
			s.mandate = evidence.ControllingResource{Resource: evidence.Ref{
				Group: found.kind.Group(), Kind: found.kind.Kind,
				Namespace: nested.String(resource, "metadata", "namespace"),
				Name:      nested.String(resource, "metadata", "name"),
			}}
			return
		}
	}
}

// listFor reads a kind across the cluster or, without the right to, in the suspects' namespaces.
func (c *Client) listFor(ctx context.Context, kind Resource, suspects []*suspect) listing {
	found := listing{kind: kind, failed: map[string]error{}}
	isNamesake := slices.ContainsFunc(suspects, func(s *suspect) bool { return s.namedAfter(kind) })
	list := func(namespace string) ([]map[string]any, error) {
		query := Query{Resource: kind, Namespace: namespace}
		if isNamesake {
			return List[map[string]any](ctx, c, query)
		}
		return c.listIfWritten(ctx, query, suspects)
	}
	everywhere, err := list("")
	found.resources = everywhere
	tryNamespaces := errors.Is(err, ErrForbidden) && kind.Namespaced
	for _, group := range parallel.Group(suspects, func(s *suspect) string { return s.ref.Namespace }) {
		namespace := group[0].ref.Namespace
		if tryNamespaces && namespace != "" {
			var here []map[string]any
			here, err = list(namespace)
			found.resources = append(found.resources, here...)
			// A kind that is only a guess is not worth a refusal in every namespace.
			tryNamespaces = isNamesake || err == nil
		}
		found.failed[namespace] = err
	}
	return found
}

// listIfWritten lists a kind only if its metadata shows that a suspect writes the status of some.
func (c *Client) listIfWritten(ctx context.Context, query Query, suspects []*suspect) ([]map[string]any, error) {
	probe := query
	probe.MetadataOnly = true
	metadata, err := List[map[string]any](ctx, c, probe)
	for _, sameManager := range parallel.Group(suspects, func(s *suspect) string { return s.manager }) {
		isWritten := func(resource map[string]any) bool { return writers.WritesStatus(resource, sameManager[0].manager) }
		if slices.ContainsFunc(metadata, isWritten) {
			return List[map[string]any](ctx, c, query)
		}
	}
	return nil, err
}
