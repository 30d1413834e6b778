// Package tfeval evaluates a Terraform configuration without running Terraform. It reads no
// credentials, no environment and no clock. What it cannot evaluate is an unknown value with a reason.
package tfeval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// ErrNoConfiguration means that the directory has neither Terraform files nor a terragrunt.hcl.
var ErrNoConfiguration = tfconfig.ErrNoFiles

// ErrInternal stands for a panic. It hides what the panic carried, which may be a secret.
var ErrInternal = errors.New("internal error in the Terraform evaluator")

// evaluation is one call of Evaluate.
type evaluation struct {
	*expr.Evaluator
	ctx    context.Context
	in     Input
	files  *files
	loader *loader
	result *Result
	// assigned holds the winning value of each root variable.
	assigned map[string]assignment
	// moved holds the instances of state that moved blocks give another address, by that one.
	moved map[string]*tfstate.Instance
	// referred is nil unless the resources that are referred to are being noted, by their addresses.
	referred map[string]*Resource
	// placeholders holds the parts of Terragrunt's generated code that are not plain text.
	placeholders []value.Value
}

// Evaluate evaluates the wanted resources and what they depend on.
//
// It fails if the root module, a Terragrunt file or a var file cannot be read or parsed, if the work
// passes its limit, or if ctx ends. Every other problem is an unknown value or a Gap.
func Evaluate(ctx context.Context, in Input) (*Result, error) {
	return guarded(ctx, func() (*Result, error) { return evaluate(ctx, in) })
}

// guarded runs work in a goroutine, so that ctx ends the wait even during one long call into a library.
func guarded[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	type outcome struct {
		result *T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if recover() != nil {
				done <- outcome{err: ErrInternal}
			}
		}()
		result, err := work()
		done <- outcome{result: result, err: err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func newEvaluation(ctx context.Context, in Input) *evaluation {
	in.Dir = path.Clean(in.Dir)
	in.Cache = cmp.Or(in.Cache, new(tfconfig.Cache))
	if in.Wanted == nil {
		in.Wanted = func(resourceType string) bool { return resourceType == "helm_release" }
	}
	e := &evaluation{ctx: ctx, in: in, files: newFiles(in), result: &Result{}, assigned: map[string]assignment{}}
	e.Evaluator = expr.New(ctx, e.files)
	e.files.spend = e.Spend
	e.loader = newLoader(e)
	return e
}

func evaluate(ctx context.Context, in Input) (*Result, error) {
	e := newEvaluation(ctx, in)
	if err := cmp.Or(e.run(), e.Err(), e.files.err, ctx.Err()); err != nil {
		return nil, err
	}
	e.result.Root, e.result.Used, e.result.Files = e.files.root, e.files.sorted(), e.files.tree
	e.result.Secrets = e.Secrets(e.isInRepository)
	for _, list := range [][]*Resource{e.result.Resources, e.result.Others} {
		slices.SortFunc(list, func(a, b *Resource) int { return strings.Compare(a.Address, b.Address) })
	}
	return e.result, nil
}

// isInRepository reports whether the code, or a file that it has read, spells a text.
func (e *evaluation) isInRepository(text string) bool {
	spells := func(data []byte) bool { return bytes.Contains(data, []byte(text)) }
	return slices.ContainsFunc(e.result.Code, func(file *tfconfig.File) bool { return spells(file.Bytes) }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(e.files.contents)), spells)
}

func (e *evaluation) run() error {
	unit, err := e.readUnit()
	if err != nil {
		return err
	}
	if unit.unreadSource != "" {
		e.addUnitGap(unit)
		return nil
	}
	root := &module{dir: e.files.root, provenance: unit.provenance}
	if root.Declarations, err = e.loader.declarations(root.dir); err != nil {
		return err
	}
	if len(root.Files) == 0 {
		return fmt.Errorf("%s: %w", e.files.root, ErrNoConfiguration)
	}
	if err := e.assignVariables(root, unit); err != nil {
		return err
	}
	e.loader.loadChildren(root, &instance{evaluation: e, module: root, onlyConstants: true})
	e.readRefactorings(root)
	top := &instance{evaluation: e, module: root, existence: root.provenance}
	e.result.Variables = map[string]bool{}
	for name, block := range root.Variables {
		e.result.Variables[name] = top.isSensitive(block)
		if !e.assigned[name].origin.IsExplicit() {
			e.result.Unset = append(e.result.Unset, name)
		}
	}
	if e.in.Others != nil {
		e.referred = map[string]*Resource{}
	}
	top.collect(e.result)
	e.result.Others, e.referred = slices.AppendSeq(e.result.Others, maps.Values(e.referred)), nil
	top.readImports()
	top.touchFiles()
	return nil
}

// stored returns an instance's attributes in state, and its type there, which a moved block may have changed.
func (e *evaluation) stored(address string) (attributes value.Value, resourceType string, exists bool) {
	stored := cmp.Or(e.instanceAt(address), e.instanceAt(countTwin(address)))
	if stored == nil {
		return value.Value{}, "", false
	}
	v := value.FromJSON(stored.Attributes(), stored.Sensitive)
	e.Handle(v)
	return v.With(value.FromState).Doubting(value.CollectionKind), stored.Type, true
}

// instanceAt returns the instance of state that has an address once the moves are made, or nil.
func (e *evaluation) instanceAt(address string) *tfstate.Instance {
	moves := e.result.Moves
	at, found := slices.BinarySearchFunc(e.in.State, address, func(stored *tfstate.Instance, address string) int {
		return cmp.Compare(stored.Address, address)
	})
	// A move is skipped when its destination is taken.
	if found && moves.Apply(address) == address {
		return e.in.State[at]
	}
	if e.moved == nil && len(moves) > 0 {
		e.moved = map[string]*tfstate.Instance{}
		for _, stored := range e.in.State {
			if to := moves.Apply(stored.Address); to != stored.Address && e.moved[to] == nil {
				e.moved[to] = stored
			}
		}
	}
	return e.moved[address]
}
