package evidence

// TypeChange is a resource in state whose object the configuration declares as another type, as when
// kubernetes_namespace becomes kubernetes_namespace_v1.
type TypeChange struct {
	// From is the resource's address in state, and To is its address in the configuration.
	From, To string
	// Block is From without any count or for_each keys, which is the form that a removed block takes.
	Block string
	// ID is the ID with which an import block would import the object.
	ID string
	// Moved means that a moved block maps From to To.
	Moved bool
	// Forgotten means that a removed block takes From out of state and leaves the object in the cluster. Imported means
	// that an import block then takes the object over as To. Together they are the safe way to change the type.
	Forgotten, Imported bool
}
