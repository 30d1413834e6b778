package tfeval

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/spelling"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Mistake is something in a configuration for which Terraform would refuse to plan.
type Mistake struct {
	evidence.Refusal
	// Address names the module, resource, local or output that has the mistake. It is empty for the root module itself.
	Address string
	At      value.Location
	// Provenance covers the values that lead to the mistake. It is zero if the code is wrong whatever its inputs are.
	Provenance value.Provenance
}

// SyntaxMistake returns the mistake of a file that cannot be loaded.
func SyntaxMistake(err *tfconfig.SyntaxError) Mistake {
	return Mistake{
		Refusal: evidence.Refusal{Reason: evidence.InvalidSyntax, Name: DisplayPath(err.File), Detail: err.Summary},
		At:      value.Location{File: err.File, Line: err.Line},
	}
}

// Checked is the result of Check.
type Checked struct {
	Mistakes []Mistake
	// Values holds a fingerprint of the value of each root variable, unless that value is null or the empty string.
	Values map[string]string
	// Protected holds the instances whose blocks have prevent_destroy, by address. It leaves out the types that write
	// Kubernetes objects.
	Protected map[string]*Resource
}

// checker holds the working state of one call of Check.
type checker struct {
	*evaluation
	Checked
	writesObjects func(resourceType string) bool
	// declared caches the results of declaredIn.
	declared map[*tfconfig.Declarations][]string
	// undecided holds the addresses of the blocks and module calls whose instances are not known. expansions holds those
	// whose instances are.
	undecided  []string
	expansions []Expansion
}

// maxMistakes bounds the mistakes that are reported for one configuration.
const maxMistakes = 50

// Check looks for what Terraform would refuse in a configuration, in resources of every type. It reports only what
// follows from known values, and nothing that depends on state, which a plan refreshes first. If it runs out of steps, it
// returns what it has found until then. Its errors are those of Evaluate, except that a syntax error is a mistake.
//
// writesObjects selects the resource types whose deletion or replacement the caller predicts from their Kubernetes
// objects. Check leaves their prevent_destroy to the caller.
func Check(ctx context.Context, in Input, writesObjects func(resourceType string) bool) (*Checked, error) {
	return runCancellable(ctx, func() (*Checked, error) {
		c := &checker{evaluation: newEvaluation(ctx, in), writesObjects: writesObjects, declared: map[*tfconfig.Declarations][]string{}}
		c.Values, c.Protected = map[string]string{}, map[string]*Resource{}
		top, err := c.loadRoot()
		if syntax, isSyntax := errors.AsType[*tfconfig.SyntaxError](err); isSyntax {
			return &Checked{Mistakes: []Mistake{SyntaxMistake(syntax)}}, nil
		}
		switch {
		case len(c.result.Gaps) > 0:
			// A gap at this point is a Terragrunt unit's source or generated file, which may declare anything.
			return &c.Checked, nil
		case err != nil:
			return nil, err
		}
		c.checkCode(top.module)
		c.checkInstance(top)
		c.checkDeletions(top.module)
		return &c.Checked, ctx.Err()
	})
}

// add records a mistake. Of the same mistake in several instances of a block, or of several references to one name, it
// keeps the first.
func (c *checker) add(m Mistake) {
	isSame := func(other Mistake) bool {
		samePlace := other.At == m.At || m.Reason == evidence.UndeclaredReference && other.Address == m.Address
		return samePlace && other.Reason == m.Reason && other.Name == m.Name
	}
	if c.Err() == nil && !m.Provenance.State() && len(c.Mistakes) < maxMistakes && !slices.ContainsFunc(c.Mistakes, isSame) {
		c.Mistakes = append(c.Mistakes, m)
	}
}

// checkCode finds the mistakes that need no values, in a module and in the modules that it calls. Terraform refuses these
// even in a module that has no instances.
func (c *checker) checkCode(m *module) {
	if m.err != nil {
		c.checkUnreadable(m)
		return
	}
	if m.parent != nil {
		c.checkCall(m)
	}
	for _, name := range sortedKeys(m.Variables) {
		if fallback := argument(m.Variables[name], "default"); fallback != nil {
			if why := c.misfit(c.Value(fallback, expr.Scope{}), m.Variables[name]); why != "" {
				refusal := evidence.Refusal{Reason: evidence.WrongType, Name: name, Detail: why}
				c.add(Mistake{Refusal: refusal, Address: m.address(), At: expr.Locate(fallback.Range())})
			}
		}
	}
	c.checkReferences(m)
	for _, name := range sortedKeys(m.children) {
		c.checkCode(m.children[name])
	}
}

// checkUnreadable reports a module that rollcall could not load, if Terraform could not load it either.
func (c *checker) checkUnreadable(m *module) {
	if syntax, isSyntax := errors.AsType[*tfconfig.SyntaxError](m.err); isSyntax {
		mistake := SyntaxMistake(syntax)
		mistake.Address, mistake.Provenance = m.address(), m.provenance
		c.add(mistake)
		return
	}
	mayBeUntracked := c.in.Untracked != nil && c.in.Untracked.MayExist(m.dir+"/main.tf")
	if errors.Is(m.err, errNoFiles) && !Downloaded(m.dir) && !mayBeUntracked && !tree.Exists(c.files.tree, m.dir) {
		refusal := evidence.Refusal{Reason: evidence.ModuleNotFound, Name: m.dir}
		c.add(Mistake{Refusal: refusal, Address: m.address(), At: locate(m.call), Provenance: m.provenance})
	}
}

// checkCall compares the arguments of a module's call with the variables that the module declares.
func (c *checker) checkCall(m *module) {
	// A block named _ holds the inputs whose names are reserved.
	if nestedBlock(m.call, "_") != nil {
		return
	}
	unset := slices.DeleteFunc(sortedKeys(m.Variables), func(name string) bool { return argument(m.call, name) != nil })
	var misspelled []string
	for _, name := range m.undeclaredInputs() {
		refusal := evidence.Refusal{Reason: evidence.UndeclaredInput, Name: name, Nearest: nearest(name, unset)}
		misspelled = append(misspelled, refusal.Nearest...)
		c.add(Mistake{Refusal: refusal, Address: m.address(), At: expr.Locate(m.call.Body.Attributes[name].NameRange), Provenance: m.provenance})
	}
	for _, name := range unset {
		if isRequired(m.Variables[name]) && !slices.Contains(misspelled, name) {
			refusal := evidence.Refusal{Reason: evidence.MissingInput, Name: name}
			c.add(Mistake{Refusal: refusal, Address: m.address(), At: locate(m.call), Provenance: m.provenance})
		}
	}
}

func isRequired(variable *hclsyntax.Block) bool { return argument(variable, "default") == nil }

// nearest returns the name that was probably meant, or nothing.
func nearest(typed string, names []string) []string {
	if name := spelling.Nearest(typed, names); name != "" {
		return []string{name}
	}
	return nil
}
