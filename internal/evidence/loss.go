package evidence

// Obstacle is the reason why an apply would not make a change that the commit asks for.
type Obstacle int

// The obstacles.
const (
	// CarriedOver means that the upgrade passes no values at all, so Helm keeps the previous ones.
	CarriedOver Obstacle = iota
	// Reused means that reuse_values makes Helm keep deleted values and the old chart's defaults.
	Reused
	// SameVersion means that a local chart was edited without a new version, so Terraform sees no change.
	SameVersion
	// WriteOnlyDropped means that the update would lose the values of a write-only argument, such as set_wo, because the
	// provider sends them only when the argument's revision changes.
	WriteOnlyDropped
	// WriteOnlyUnsent means that a write-only argument has changed and its revision has not, so the provider sees no change.
	WriteOnlyUnsent
	// IgnoreChanges means that the argument is listed in the resource's ignore_changes.
	IgnoreChanges
	// KeptByProvider means that the provider keeps an argument's value when the argument is deleted.
	KeptByProvider
	// NeverUpdated means that the provider plans a change to the argument, but never sends it to the cluster.
	NeverUpdated
	// LaterDocuments means that yaml_body has several documents, and the provider applies only the first.
	LaterDocuments
)

// Loss is a change that the commit asks for and that an apply would not make.
type Loss struct {
	Obstacle Obstacle
	// Names lists the values, files, arguments or documents that are affected.
	Names []string
	// Argument is the write-only argument, for WriteOnlyDropped and WriteOnlyUnsent.
	Argument string
	// Intended holds the objects as they would be without the obstacle. It is nil if they are not known.
	Intended Objects
}
