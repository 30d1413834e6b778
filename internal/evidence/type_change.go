package evidence

// TypeChange is a resource in state whose object the configuration declares as another type, as when
// kubernetes_namespace becomes kubernetes_namespace_v1.
type TypeChange struct {
	// From and To are addresses. Block is From without the keys of its instance, and ID what imports the object.
	From, To, Block, ID string
	// Moved means that a moved block leads from one to the other. Forgotten means that a removed block leaves the object
	// in place, and Imported that an import block then takes it over, as it should.
	Moved, Forgotten, Imported bool
}

// Outcome says what an apply would do, unless the object is imported.
func (c TypeChange) Outcome() string {
	if c.Forgotten {
		return "No import block gives the object of " + c.From + " to " + c.To + ", so the apply fails"
	} else if c.Moved {
		return "The provider cannot move " + c.From + " to another type, so Terraform refuses the moved block and applies nothing"
	}
	return "Terraform takes " + c.To + " for a new resource, so it deletes the object of " + c.From + " with all that is in it"
}

// Remedy says how to change the type and keep the object.
func (c TypeChange) Remedy() string {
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
