// Package tfeval evaluates a Terraform configuration without running Terraform, to find out what a commit configures. It
// reads no credentials, environment variables or clock. Whatever it cannot evaluate becomes an unknown value with a
// reason. docs/internals/evaluation.md lists what is supported.
//
// Start with Evaluate, which takes an Input and returns a Result. Evaluate reads the Terragrunt unit if there is one
// (terragrunt.go), assigns the root variables (variables.go), loads the tree of modules (modules.go), and then evaluates
// the wanted resources in each module instance (instance.go). Check loads a configuration in the same way, and looks for
// what Terraform would refuse in it (check.go).
//
// Among the packages below this one, value defines the values, internal/expr evaluates expressions, desired compares the
// evaluated resources with state, and plan builds a Result from a saved plan.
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

// ErrInternal is returned when the evaluator panics. It does not include the panic's value, which may hold a secret.
var ErrInternal = errors.New("internal error in the Terraform evaluator")

// evaluation holds the working state of one call of Evaluate.
type evaluation struct {
	*expr.Evaluator
	ctx    context.Context
	in     Input
	files  *files
	loader *loader
	result *Result
	// assigned holds the assignment with the highest precedence for each root variable.
	assigned map[string]assignment
	// moved holds the instances in state that moved blocks give a new address, by the new address. It is built on first
	// use.
	moved map[string]*tfstate.Instance
	// referred collects the resources that the evaluated resources refer to, by address. It is nil while they are not
	// being collected.
	referred map[string]*Resource
	// placeholders holds the values that were replaced by placeholders in code that Terragrunt generates. See
	// withPlaceholders.
	placeholders []value.Value
}

// Evaluate evaluates the wanted resources and everything that they depend on.
//
// It returns an error if the root module, a Terragrunt file or a var file cannot be read or parsed, if the evaluation
// exceeds its limit of steps, or if ctx ends. Every other problem appears in the result as an unknown value or a Gap.
func Evaluate(ctx context.Context, in Input) (*Result, error) {
	return runCancellable(ctx, func() (*Result, error) { return evaluate(ctx, in) })
}

// runCancellable runs work in a goroutine, so that it can return as soon as ctx ends, even during one long call into a
// library. It turns a panic into ErrInternal.
func runCancellable[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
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
	e.result.Root, e.result.Used, e.result.Files = e.files.root, e.files.usedFiles(), e.files.tree
	e.result.Secrets = e.Secrets(e.isInRepository)
	for _, list := range [][]*Resource{e.result.Resources, e.result.Others} {
		slices.SortFunc(list, func(a, b *Resource) int { return strings.Compare(a.Address, b.Address) })
	}
	return e.result, nil
}

// isInRepository reports whether a text occurs in the Terraform code, or in a file that the code has read.
func (e *evaluation) isInRepository(text string) bool {
	containsText := func(data []byte) bool { return bytes.Contains(data, []byte(text)) }
	return slices.ContainsFunc(e.result.Code, func(file *tfconfig.File) bool { return containsText(file.Bytes) }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(e.files.contents)), containsText)
}

// errUnitGap means that there is no root module to evaluate, because a Terragrunt unit's source cannot be read. The result
// then has a gap that covers the unit.
var errUnitGap = errors.New("the unit's source cannot be read")

// loadRoot assigns the root variables, loads the tree of modules, and returns the root module's instance.
func (e *evaluation) loadRoot() (*instance, error) {
	unit, err := e.readUnit()
	if err != nil {
		return nil, err
	}
	if unit.unreadSource != "" {
		e.addUnitGap(unit)
		return nil, errUnitGap
	}
	root := &module{dir: e.files.root, provenance: unit.provenance}
	if root.Declarations, err = e.loader.declarations(root.dir); err != nil {
		return nil, err
	}
	if len(root.Files) == 0 {
		return nil, fmt.Errorf("%s: %w", e.files.root, ErrNoConfiguration)
	}
	if err := e.assignVariables(root, unit); err != nil {
		return nil, err
	}
	e.loader.loadChildren(root, &instance{evaluation: e, module: root, onlyConstants: true})
	e.readRefactorings(root)
	return &instance{evaluation: e, module: root, existence: root.provenance}, nil
}

// run performs the evaluation and fills in e.result.
func (e *evaluation) run() error {
	top, err := e.loadRoot()
	if errors.Is(err, errUnitGap) {
		return nil
	} else if err != nil {
		return err
	}
	e.result.Protected = e.protectedBlocks(top.module)
	e.result.Variables = map[string]bool{}
	for name, block := range top.module.Variables {
		e.result.Variables[name] = top.isSensitive(block)
		if !e.assigned[name].origin.IsExplicit() {
			e.result.Unset = append(e.result.Unset, name)
		}
	}
	if e.in.Others != nil {
		e.referred = map[string]*Resource{}
	}
	top.collect(e.result)
	e.result.Others = slices.AppendSeq(e.result.Others, maps.Values(e.referred))
	e.referred = nil
	top.readImports()
	top.watchUnevaluatedFiles()
	return nil
}

// stateAttributes returns an instance's attributes in state. It also returns the instance's type in state, which may
// differ from the configured type if a moved block changes it.
func (e *evaluation) stateAttributes(address string) (attributes value.Value, resourceType string, exists bool) {
	inState := cmp.Or(e.instanceAt(address), e.instanceAt(withCountToggled(address)))
	if inState == nil {
		return value.Value{}, "", false
	}
	v := value.FromJSON(inState.Attributes(), inState.Sensitive)
	e.SpendOn(v)
	return v.With(value.FromState).WithUncertainType(value.MaybeOtherCollection), inState.Type, true
}

// instanceAt returns the instance in state that has the given address after the moved blocks are applied, or nil.
func (e *evaluation) instanceAt(address string) *tfstate.Instance {
	moves := e.result.Moves
	at, found := slices.BinarySearchFunc(e.in.State, address, func(inState *tfstate.Instance, address string) int {
		return cmp.Compare(inState.Address, address)
	})
	// Terraform skips a move whose destination is already in state, so an instance that stays at the address comes
	// first.
	if found && moves.Apply(address) == address {
		return e.in.State[at]
	}
	if e.moved == nil && len(moves) > 0 {
		e.moved = map[string]*tfstate.Instance{}
		for _, inState := range e.in.State {
			if to := moves.Apply(inState.Address); to != inState.Address && e.moved[to] == nil {
				e.moved[to] = inState
			}
		}
	}
	return e.moved[address]
}
