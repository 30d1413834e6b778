package tfcompare

import (
	"context"
	"slices"
)

// Dropped is a release that an earlier commit declared, and that neither the commit nor state has.
type Dropped struct {
	Address, Alias  string
	Namespace, Name string
	// By is the commit that stopped declaring it.
	By string
}

// dropped finds the dropped releases in the recent commits that are available without a fetch. They have no bearing on the next apply.
func (c *comparison) dropped(ctx context.Context) ([]Dropped, error) {
	if c.evaluated == nil || c.NextApply {
		return nil, nil
	}
	known := map[string]bool{}
	for _, release := range c.State.Releases {
		known[release.Namespace+"/"+release.Name] = true
	}
	for _, s := range c.configured.releases() {
		known[s.namespace+"/"+s.name] = true
	}
	editsTerraform := func(changed []string) bool {
		return slices.ContainsFunc(changed, func(file string) bool { return isTerraformFile(file) && c.evaluated.Used.Has(file) })
	}
	var all []Dropped
	w := localHistory
	w.matters = editsTerraform
	err := c.walkBack(ctx, c.Commit, w, func(at historyStep) bool {
		for _, s := range at.before.releases() {
			id := s.namespace + "/" + s.name
			mayBeDeclared := c.configured.GapCovering(c.configured.AddressAfterMoves(s.address)) != nil
			if s.namespace == "" || s.name == "" || known[id] || mayBeDeclared || !c.Selects(s.namespace, s.name) {
				continue
			}
			known[id] = true
			all = append(all, Dropped{Address: s.address, Alias: s.alias, Namespace: s.namespace, Name: s.name, By: at.commit})
		}
		return true
	})
	return all, err
}
