package tfeval

import (
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// call is a module block in one instance of its parent.
type call struct {
	expansion
	// instances lines up with the repetitions.
	instances []*instance
	byKey     map[string]*instance
}

func (i *instance) call(name string) (*call, bool) {
	return i.calls.get("module", name, func() *call {
		m := i.module.children[name]
		c := &call{expansion: i.expand(m.call), byKey: map[string]*instance{}}
		for _, r := range c.repetitions {
			child := i.child(m, r, c.shape())
			c.instances = append(c.instances, child)
			c.byKey[r.key] = child
		}
		return c
	})
}

func (i *instance) child(m *module, r repetition, shape value.Provenance) *instance {
	return &instance{
		evaluation: i.evaluation, module: m, parent: i, prefix: i.prefix + "module." + m.call.Labels[0] + r.suffix + ".",
		caller: r.scope, existence: i.existence.Union(shape).Union(m.provenance), onlyConstants: i.onlyConstants,
	}
}

// moduleReference evaluates as few outputs as the keys allow. Two modules may use each other's.
func (i *instance) moduleReference(name string, keys []value.Value, at value.Location) (value.Value, int) {
	c, ok := i.call(name)
	switch {
	case !ok:
		return expr.Limited("module "+name+" depends on itself", at), 0
	case c.failed:
		return named(&i.values, "module", name, at, func() value.Value {
			standIn := i.child(i.module.children[name], i.anyRepetition(c.by), c.shape())
			return value.Derive("instances", c.by, standIn.outputs(at))
		}), 0
	}
	child, used, shape := c.byKey[""], 0, c.shape()
	if c.repeat == byCount || c.repeat == byKey {
		child = nil
		if len(keys) > 0 && keys[0].Known() {
			key, _ := keys[0].Text()
			child, used, shape = c.byKey[key], 1, shape.Union(keys[0].Provenance())
		}
	}
	if child != nil && len(keys) > used {
		if output, _ := keys[used].Text(); child.module.Outputs[output] != nil {
			return child.output(output, at).With(shape).With(keys[used].Provenance()), used + 1
		}
	}
	if child != nil {
		return child.outputs(at).With(shape), used
	}
	i.Spend(len(c.instances))
	return c.gather(func(n int) value.Value { return c.instances[n].outputs(at) }), 0
}

func (i *instance) output(name string, at value.Location) value.Value {
	return named(&i.values, "output", name, at, func() value.Value {
		block := i.module.Outputs[name]
		v := i.evalOrNull(argument(block, "value"), i.scope()).With(i.module.provenance)
		if t, _ := typeOf(block); argument(block, "type") != nil {
			v, _ = v.Convert(t)
		}
		if i.flag(block, "sensitive", false) {
			return v.With(value.Sensitive)
		}
		return v
	})
}

func (i *instance) outputs(at value.Location) value.Value {
	return named(&i.values, "module", "outputs", at, func() value.Value {
		if i.module.problem != "" {
			return i.unreadable()
		}
		fields := make(map[string]value.Value, len(i.module.Outputs))
		for _, name := range sortedKeys(i.module.Outputs) {
			fields[name] = i.output(name, at)
		}
		return value.Object(fields)
	})
}

// unreadable stands for all that a module makes when we do not have its code.
func (i *instance) unreadable() value.Value {
	m := i.module
	reason := value.Reason{Cause: value.Module, Name: m.problem, At: locate(m.call)}
	return value.NewUnknown(reason, objectOf(i.arguments(m.call.Body, i.caller, metaArguments)))
}

func (i *instance) collectCall(result *Result, name string) {
	m := i.module.children[name]
	c, _ := i.call(name)
	gap := Gap{Address: i.prefix + "module." + name, Location: locate(m.call), Calls: i.module.calls}
	if c.failed {
		var inState []repetition
		if m.problem == "" {
			inState = i.listInstances(&gap, c.expansion)
		}
		result.addGap(gap, c.by, i.child(m, i.anyRepetition(c.by), c.shape()).summary())
		for _, r := range inState {
			i.child(m, r, c.shape()).collect(result)
		}
		return
	}
	result.addExpansion(c.expansion, gap.Address, gap.Location)
	if m.problem == "" {
		for _, child := range c.instances {
			child.collect(result)
		}
		return
	}
	if len(c.instances) > 0 {
		all := c.gather(func(n int) value.Value { return c.instances[n].outputs(gap.Location) })
		result.addGap(gap, all)
	}
}

// summary is a value that changes whenever the wanted resources of the instance would.
func (i *instance) summary() value.Value {
	if i.module.problem != "" {
		return i.unreadable()
	}
	var inner Result
	i.collect(&inner)
	var parts []value.Value
	for _, resource := range slices.Concat(inner.Resources, inner.Others) {
		parts = append(parts, value.String(resource.Address), objectOf(resource.Arguments))
	}
	for _, gap := range inner.Gaps {
		parts = append(parts, value.String(gap.Unknown.Fingerprint).With(gap.Provenance))
	}
	return value.Tuple(parts)
}
