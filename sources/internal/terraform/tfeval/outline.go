package tfeval

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Outline is what a configuration says about its surroundings, such as the cluster that its providers connect to.
type Outline struct {
	// Blocks holds the root module's providers, and the calls and the wanted resources and data sources of every module that
	// could be read. The source and inputs of a Terragrunt unit appear as a module call.
	Blocks []OutlineBlock
}

// OutlineBlock is a block, evaluated once whatever its count or for_each.
type OutlineBlock struct {
	// Kind is provider, module, resource or data. Label is the block's first label.
	Kind, Label string
	Arguments   value.Value
	// Unread means that the block calls a module whose code could not be read.
	Unread bool
}

// ReadOutline evaluates a configuration's outline. Input.Wanted selects the types of resources and data sources.
func ReadOutline(ctx context.Context, in Input) (*Outline, error) {
	return runCancellable(ctx, func() (*Outline, error) {
		e, outline := newEvaluation(ctx, in), &Outline{}
		top, err := e.loadRoot()
		if errors.Is(err, errUnitGap) {
			unit, _ := e.readUnit() // loadRoot has read it without an error
			arguments := map[string]value.Value{}
			for _, name := range unit.inputs.Keys() {
				arguments[name], _ = unit.inputs.Field(name)
			}
			arguments["source"] = unit.source
			outline.Blocks = []OutlineBlock{{Kind: "module", Arguments: value.Object(arguments), Unread: true}}
			return outline, nil
		} else if err != nil {
			return nil, err
		}
		outline.add(top, top.module.Providers)
		outline.addModule(top)
		return outline, cmp.Or(e.Err(), ctx.Err())
	})
}

// addModule adds a module's wanted blocks and its calls, and then does the same for the modules that it calls.
func (o *Outline) addModule(i *instance) {
	for _, name := range sortedKeys(i.module.Resources) {
		if block := i.module.Resources[name]; i.in.Wanted(block.Labels[0]) {
			o.add(i, hclsyntax.Blocks{block})
		}
	}
	for _, name := range sortedKeys(i.module.children) {
		child := i.module.children[name]
		o.add(i, hclsyntax.Blocks{child.call})
		o.Blocks[len(o.Blocks)-1].Unread = child.err != nil
		o.addModule(i.child(child, i.placeholderRepetition(value.Derive("instances")), value.Provenance{}))
	}
}

func (o *Outline) add(i *instance, blocks hclsyntax.Blocks) {
	for _, block := range blocks {
		arguments := i.arguments(block.Body, i.scope(), metaArguments)
		o.Blocks = append(o.Blocks, OutlineBlock{Kind: block.Type, Label: block.Labels[0], Arguments: objectOf(arguments)})
	}
}
