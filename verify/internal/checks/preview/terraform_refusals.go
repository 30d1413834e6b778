package preview

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// refusedConfiguration reports a mistake for which Terraform itself will refuse to plan. If that depends on inputs which
// rollcall may not have been given, the verdict is unknown. It returns nil for any other refusal.
func refusedConfiguration(refusal *evidence.Refusal) *finding.Draft {
	what, fix := describeMistake(refusal)
	if what == "" {
		return nil
	}
	if len(refusal.Nearest) > 0 {
		fix = "Did you mean " + refusal.Nearest[0] + "? " + fix
	}
	if refusal.IsCertain() {
		return finding.ApplyRefused.New("Terraform will refuse the plan, because %s", what).WithDetails(refusal.Detail).WithRemedy(fix)
	}
	var conditions []string
	if refusal.IfGiven != "" {
		conditions = append(conditions, "the apply is given "+refusal.IfGiven)
	}
	if len(refusal.UnlessSet) > 0 {
		conditions = append(conditions, "nothing else sets "+prose.List(refusal.UnlessSet))
	}
	d := finding.NotPreviewed.New("If %s, Terraform will refuse the plan, because %s", strings.Join(conditions, " and "), what).
		WithDetails(refusal.Detail).
		WithRemedy(fix, "If the apply has other inputs, give them to rollcall too, with --var, --var-file or TF_VAR_, or pass --plan. "+
			"For a secret, any value will do.")
	d.Verdict = finding.Unknown
	return d
}

// describeMistake returns a clause that says what is wrong, and the remedy. Both are empty unless the refusal is
// Terraform's own.
func describeMistake(refusal *evidence.Refusal) (what, fix string) {
	name := refusal.Name
	switch refusal.Reason {
	case evidence.InvalidSyntax:
		return name + " is not valid", "Correct the file. `terraform validate` shows the whole error."
	case evidence.ModuleNotFound:
		return "the module's directory " + name + " does not exist", "Correct the module's source, or commit the directory."
	case evidence.UndeclaredInput:
		return "the module has no input " + name, "Correct or remove the argument, or declare the variable in the module."
	case evidence.MissingInput:
		return "the call does not set the module's required input " + name, "Set it in the module block, or give the variable a default."
	case evidence.MissingVariable:
		return "the required variable " + name + " has no value", "Give the variable a default, or set it for the apply before you merge."
	case evidence.WrongType:
		return "the value of the variable " + name + " does not fit its type", "Correct the value, or the variable's type."
	case evidence.ValidationFails:
		return "the variable " + name + " fails its validation", "Give it a value that the validation accepts, or change the condition."
	case evidence.PreconditionFails:
		return "a precondition fails", "Change the values that the precondition tests, or change the condition."
	case evidence.UndeclaredReference:
		return name + " is not declared", "Correct the reference, or declare what it refers to."
	case evidence.InvalidExpression:
		return "an expression is not valid", "Correct the expression. `terraform plan` shows the whole error."
	case evidence.DestroyPrevented:
		return "it destroys this resource, which has prevent_destroy", keepProtected
	default:
		return "", ""
	}
}
