package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// block is a managed resource in the plan's configuration.
type block struct {
	resourceType, alias string
	// repeated means that the block, or a module call that leads to it, has count or for_each. Such a block may have no
	// instances.
	repeated bool
}

// blocks adds the managed resources of a module, and of the modules that it calls, to a map by address.
func (doc *document) blocks(m configModule, prefix string, repeated bool, into map[string]block) {
	for _, r := range m.Resources {
		if r.Mode == "managed" {
			provider := doc.Configuration.Providers[r.Provider]
			alias := strings.Trim(provider.Module+"."+provider.Alias, ".")
			own := bool(r.Count || r.ForEach)
			into[prefix+r.Address] = block{resourceType: r.Type, alias: alias, repeated: repeated || own}
		}
	}
	for name, call := range m.Calls {
		doc.blocks(call.Module, prefix+"module."+name+".", repeated || bool(call.Count || call.ForEach), into)
	}
}

// read fills in the plan's resources from the document, and adds a gap for each wanted resource that the plan leaves
// out.
func (p *Plan) read(doc *document, wanted func(string) bool) {
	blocks := map[string]block{}
	doc.blocks(doc.Configuration.Root, "", false, blocks)
	planned := doc.planned
	for _, c := range doc.changes {
		p.addChange(c, blocks[tfeval.WithoutKeys(c.Address)].alias)
	}
	slices.SortFunc(p.Resources, func(a, b *tfeval.Resource) int { return strings.Compare(a.Address, b.Address) })
	for _, deferred := range doc.DeferredChanges {
		if c := deferred.Change; wanted(c.Type) {
			p.addGap(strings.TrimSuffix(c.Address, "[*]"), c.Type)
		}
	}
	// A complete plan lists a change, even if it is a no-op, for every instance in state and for every block that is
	// certain to have an instance. Anything without a change was skipped.
	skipped := map[string]string{}
	doc.PriorState.Values.Root.visit(func(address, resourceType string) {
		if !planned[address] {
			skipped[address] = resourceType
		}
	})
	for address, b := range blocks {
		if !planned[address] && !b.repeated {
			skipped[address] = b.resourceType
		}
	}
	explained := doc.Errored || len(doc.DeferredChanges) > 0
	p.Targeted = !explained && (p.Incomplete || len(skipped) > 0)
	p.Incomplete = p.Incomplete || p.Targeted
	for _, address := range slices.Sorted(maps.Keys(skipped)) {
		if wanted(skipped[address]) && p.GapCovering(address) == nil {
			p.addGap(address, skipped[address])
		}
	}
}

// visit calls a function for each managed resource in a module of the prior state, and in the modules within it.
func (m stateModule) visit(managed func(address, resourceType string)) {
	for _, r := range m.Resources {
		if r.Mode == "managed" {
			managed(r.Address, r.Type)
		}
	}
	for _, child := range m.Children {
		child.visit(managed)
	}
}

func (p *Plan) addGap(address, resourceType string) {
	unknown := value.NewUnknown(value.Reason{Cause: value.Unsupported, Name: "the plan leaves out " + address}).Unknown()
	p.Gaps = append(p.Gaps, tfeval.Gap{Address: address, Type: resourceType, Unknown: unknown})
}

// addChange records a change's actions, move and import, and the resource as it will be after the apply.
func (p *Plan) addChange(c *change, alias string) {
	p.Actions[c.Address] = c.Change.Actions
	if c.Previous != "" {
		p.Moves = append(p.Moves, tfeval.Move{From: c.Previous, To: c.Address, Exact: true})
	}
	if c.Change.Importing != nil {
		p.Imports = append(p.Imports, tfeval.Import{To: c.Address, ID: value.String(c.Change.Importing.ID)})
	}
	attributes := c.Change.After.DecodePart(c.isCompared, 0)
	if attributes == nil {
		if slices.Contains(c.Change.Actions, "forget") {
			p.Removed = append(p.Removed, tfeval.Removal{From: tfeval.WithoutKeys(c.Address)})
		}
		return
	}
	r := &tfeval.Resource{Address: c.Address, Type: c.Type, Name: c.Name, Alias: alias, Planned: true}
	steps := strings.Split(tfeval.WithoutKeys(c.Module), ".")
	for i := 1; i < len(steps); i += 2 {
		r.Calls = append(r.Calls, tfeval.Call{Name: steps[i]})
	}
	sensitive := c.Change.AfterSensitive.DecodePart(c.isCompared, 0)
	after := value.FromJSON(attributes, tfstate.MarkedPaths(nil, sensitive))
	after = withUnknowns(after, c.Change.AfterUnknown.DecodePart(c.isCompared, 0), sensitive, c.Address)
	r.Arguments = make(map[string]tfeval.Argument, after.Len())
	for _, name := range after.Keys() {
		v, _ := after.Field(name)
		r.Arguments[name] = tfeval.Argument{Value: v}
	}
	p.Resources = append(p.Resources, r)
}

// isCompared reports whether an attribute is needed for comparison. It leaves out the attributes that Helm's provider
// copies from the release, which may be very large.
func (c *change) isCompared(attribute string) bool {
	return c.Type != "helm_release" || attribute != "metadata" && attribute != "manifest" && attribute != "resources"
}

// withUnknowns returns v with an unknown value wherever mask, the plan's after_unknown, is true. In the plan's "after"
// object such a value is null or absent. sensitive is the matching part of after_sensitive, and name is v's path, for
// messages.
func withUnknowns(v value.Value, mask, sensitive any, name string) value.Value {
	switch mask := mask.(type) {
	case bool:
		if !mask {
			return v
		}
		v = value.NewUnknown(value.Reason{Cause: value.AfterApply, Name: name}).With(v.Provenance())
		if sensitive == true {
			return v.With(value.Sensitive)
		}
	case map[string]any:
		if !v.IsMapping() {
			return v
		}
		marks, _ := sensitive.(map[string]any)
		fields := map[string]value.Value{}
		for _, key := range slices.AppendSeq(v.Keys(), maps.Keys(mask)) {
			if field, ok := v.Field(key); ok || mask[key] == true {
				fields[key] = withUnknowns(field, mask[key], marks[key], name+"."+key)
			}
		}
		return value.Object(fields).With(v.Own())
	case []any:
		if !v.IsSequence() {
			return v
		}
		items := v.Items()
		for i := range min(len(items), len(mask)) {
			var mark any
			if marks, _ := sensitive.([]any); i < len(marks) {
				mark = marks[i]
			}
			items[i] = withUnknowns(items[i], mask[i], mark, name+"["+strconv.Itoa(i)+"]")
		}
		return value.Tuple(items).With(v.Own())
	}
	return v
}

// Annotate copies what a plan does not record from an evaluation of the same commit: locations, ignore_changes, local
// charts and the used files.
func (p *Plan) Annotate(evaluated *tfeval.Result) {
	p.Used, p.Root, p.Terragrunt = evaluated.Used, evaluated.Root, evaluated.Terragrunt
	for _, r := range p.Resources {
		configured := evaluated.Resource(r.Address)
		if configured == nil {
			if gap := evaluated.GapCovering(r.Address); gap != nil {
				r.Location = gap.Location
			}
			continue
		}
		r.Location, r.Calls = configured.Location, configured.Calls
		r.IgnoreChanges, r.LocalChart = configured.IgnoreChanges, configured.LocalChart
		for name, written := range configured.Arguments {
			if planned, ok := r.Arguments[name]; ok {
				r.Arguments[name] = tfeval.Argument{Value: planned.Value.At(written.Location), Location: written.Location}
			}
		}
	}
}
