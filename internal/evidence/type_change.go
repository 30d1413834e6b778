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
