package predict

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
)

// This file lays the changes of a commit over what Terraform's state has. State is the starting point because it also
// holds the results of the expressions that rollcall cannot evaluate.

// setArgument changes one argument of a helm_release, other than its values. A nil value removes the argument.
func setArgument(arguments *evidence.ReleaseInState, name string, value any, sensitive bool) {
	text := ""
	if value != nil {
		text = fmt.Sprint(value)
	}
	switch name {
	case "name":
		arguments.Name = text
	case "namespace":
		arguments.Namespace = text
	case "chart":
		arguments.Chart, arguments.SensitiveChart = text, arguments.SensitiveChart || sensitive
	case "version":
		arguments.Version, arguments.SensitiveChart = text, arguments.SensitiveChart || sensitive
	case "repository":
		arguments.Repository, arguments.SensitiveRepository = text, arguments.SensitiveRepository || sensitive
	case "reset_values":
		arguments.ResetValues = text == "true"
	case "reuse_values":
		arguments.ReuseValues = text == "true"
	case "postrender":
		arguments.PostRenderer, arguments.PostRender = text, text != ""
	case "set_wo_revision":
		arguments.WriteOnlyRevision, _ = strconv.Atoi(text) // one that is not a number counts as 0
	}
}

// valueOn returns what a changed field has on one side of the change.
func valueOn(side Side, change evidence.Mismatch) (value any, absent bool) {
	if side == BeforeCommit {
		return change.Got, change.GotAbsent
	}
	return change.Want, change.WantAbsent
}

// setValue gives some values one side of a change, in place. It leaves them as they are if the change's path does not fit their shape.
func setValue(values map[string]any, side Side, change evidence.Mismatch) {
	value, absent := valueOn(side, change)
	change.Path.SetInPlace(values, value, absent)
}

// isPartlyUnknown reports whether some part of a changed value could not be evaluated.
func isPartlyUnknown(configured *evidence.ConfiguredResource, change evidence.Mismatch) bool {
	return change.PartlyUnknown || slices.ContainsFunc(configured.Unevaluated, func(each evidence.Unevaluated) bool {
		return each.Argument == change.Argument && change.Path.Covers(each.Path)
	})
}
