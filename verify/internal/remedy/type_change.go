package remedy

import "github.com/rollcall/rollcall/internal/evidence"

// TypeChangeOutcome says what an apply would do to a resource whose type has changed, unless the object is imported.
func TypeChangeOutcome(c evidence.TypeChange) string {
	if c.Forgotten {
		return "No import block gives the object of " + c.From + " to " + c.To + ", so the apply fails"
	} else if c.Moved {
		return "The provider cannot move " + c.From + " to another type, so Terraform refuses the moved block and applies nothing"
	}
	return "Terraform treats " + c.To + " as a new resource, so it deletes the object of " + c.From + " with all that is in it"
}

// ChangeType says how to change a resource's type and keep its object.
func ChangeType(c evidence.TypeChange) string {
	importing := "an import block in the root, with to = " + c.To + ` and id = "` + c.ID + `".`
	if c.Forgotten {
		return "It needs " + importing
	}
	fix := "Add"
	if c.Moved {
		fix = "In place of the moved block, add"
	}
	return fix + " a removed block, with from = " + c.Block + " and destroy = false in its lifecycle block, and " + importing
}
