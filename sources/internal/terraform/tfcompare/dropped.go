package tfcompare

import (
	"context"
	"slices"
)

// Dropped is a release that the root once declared.
type Dropped struct {
	Address, Alias  string
	Namespace, Name string
	// By is the commit that stopped declaring it.
	By string
}

// dropped looks through the commits at hand for releases that neither the commit nor state has.
func (c *comparison) dropped(ctx context.Context) ([]Dropped, error) {
	if c.ours == nil {
		return nil, nil
	}
	known := map[string]bool{}
	for _, stored := range c.State.Releases {
		known[stored.Namespace+"/"+stored.Name] = true
	}
	for _, s := range c.asked.releases() {
		known[s.namespace+"/"+s.name] = true
	}
	editsTerraform := func(changed []string) bool {
		return slices.ContainsFunc(changed, func(file string) bool { return isTerraformFile(file) && c.ours.Used.Has(file) })
	}
	var all []Dropped
	w := atHand
	w.matters = editsTerraform
	err := c.earlier(ctx, c.Commit, w, func(at step) bool {
		for _, s := range at.before.releases() {
			id := s.namespace + "/" + s.name
			mayBeDeclared := c.asked.GapOver(c.asked.Current(s.address)) != nil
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
