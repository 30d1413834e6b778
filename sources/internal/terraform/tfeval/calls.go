package tfeval

import (
	"slices"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// call is a module block, expanded within one instance of the module that contains it.
type call struct {
	expansion
	// instances holds one module instance for each of the expansion's repetitions, in the same order.
	instances []*instance
	byKey     map[string]*instance
}

// call expands the named module block on first use. It reports false if the block's count or for_each depends on the
// block itself.
func (i *instance) call(name string) (*call, bool) {
	return i.calls.get("module", name, func() *call {
		m := i.module.children[name]
		c := &call{expansion: i.expand(m.call), byKey: map[string]*instance{}}
		for _, r := range c.repetitions {
			child := i.child(m, r, c.provenance())
			c.instances = append(c.instances, child)
			c.byKey[r.key] = child
		}
		return c
	})
}

// child returns one instance of a called module. decidedBy is the provenance of the call's count or for_each.
func (i *instance) child(m *module, r repetition, decidedBy value.Provenance) *instance {
	return &instance{
		evaluation: i.evaluation, module: m, parent: i, prefix: i.prefix + "module." + m.call.Labels[0] + r.suffix + ".",
		caller: r.scope, existence: i.existence.Union(decidedBy).Union(m.provenance), onlyConstants: i.onlyConstants,
	}
}

// moduleReference evaluates a reference to module.NAME that continues with keys, and returns how many of the keys it
// used. If the keys name a single output, only that output is evaluated. This lets two modules use each other's outputs
// without a cycle.
func (i *instance) moduleReference(name string, keys []value.Value, at value.Location) (value.Value, int) {
	c, ok := i.call(name)
	switch {
	case !ok:
		return expr.BeyondLimit("module "+name+" depends on itself", at), 0
	case c.unknown:
		return memoized(&i.values, "module", name, at, func() value.Value {
			placeholder := i.child(i.module.children[name], i.placeholderRepetition(c.countOrForEach), c.provenance())
			return value.Derive("instances", c.countOrForEach, placeholder.outputs(at))
		}), 0
	}
	child, used, decidedBy := c.byKey[""], 0, c.provenance()
	if c.repeat == byCount || c.repeat == byKey {
		child = nil
		if len(keys) > 0 && keys[0].Known() {
			key, _ := keys[0].Text()
			child, used, decidedBy = c.byKey[key], 1, decidedBy.Union(keys[0].Provenance())
		}
	}
	if child != nil && len(keys) > used {
		if output, _ := keys[used].Text(); child.module.Outputs[output] != nil {
			return child.output(output, at).With(decidedBy).With(keys[used].Provenance()), used + 1
		}
	}
	if child != nil {
		return child.outputs(at).With(decidedBy), used
	}
	i.Spend(len(c.instances))
	return c.blockValue(func(n int) value.Value { return c.instances[n].outputs(at) }), 0
}

func (i *instance) output(name string, at value.Location) value.Value {
	return memoized(&i.values, "output", name, at, func() value.Value {
		block := i.module.Outputs[name]
		v := i.evalOrNull(argument(block, "value"), i.scope()).With(i.module.provenance)
		if t, _ := typeOf(block); argument(block, "type") != nil {
			v, _ = v.Convert(t)
		}
		if i.boolArgument(block, "sensitive", false) {
			return v.With(value.Sensitive)
		}
		return v
	})
}

// outputs returns all the outputs of the module instance as one object.
func (i *instance) outputs(at value.Location) value.Value {
	return memoized(&i.values, "module", "outputs", at, func() value.Value {
		if i.module.problem != "" {
			return i.unreadableModule()
		}
		fields := make(map[string]value.Value, len(i.module.Outputs))
		for _, name := range sortedKeys(i.module.Outputs) {
			fields[name] = i.output(name, at)
		}
		return value.Object(fields)
	})
}

// unreadableModule returns the unknown value that represents everything a module produces when rollcall could not read
// its code. The value's fingerprint covers the arguments of the call.
func (i *instance) unreadableModule() value.Value {
	m := i.module
	reason := value.Reason{Cause: value.Module, Name: m.problem, At: locate(m.call)}
	return value.NewUnknown(reason, objectOf(i.arguments(m.call.Body, i.caller, metaArguments)))
}

// collectCall adds the wanted resources in each instance of a module call to a result. It adds a gap if the instances
// are unknown or the module's code could not be read.
func (i *instance) collectCall(result *Result, name string) {
	m := i.module.children[name]
	c, _ := i.call(name)
	gap := Gap{Address: i.prefix + "module." + name, Location: locate(m.call), Calls: i.module.calls}
	if c.unknown {
		var inState []repetition
		if m.problem == "" {
			inState = i.listInstances(&gap, c.expansion)
		}
		result.addGap(gap, c.countOrForEach, i.child(m, i.placeholderRepetition(c.countOrForEach), c.provenance()).summary())
		for _, r := range inState {
			i.child(m, r, c.provenance()).collect(result)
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
		all := c.blockValue(func(n int) value.Value { return c.instances[n].outputs(gap.Location) })
		result.addGap(gap, all)
	}
}

// summary returns a value that changes whenever the wanted resources of the module instance change. It goes into a gap's
// fingerprint.
func (i *instance) summary() value.Value {
	if i.module.problem != "" {
		return i.unreadableModule()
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
