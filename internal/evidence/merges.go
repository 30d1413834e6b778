package evidence

// Merges lists the commits since the baseline that changed a watched file.
type Merges struct {
	// Known is false if the commits could not be listed.
	Known bool
	// SinceBaseline is newest first. It starts with the commit under test, if that changed a watched file.
	SinceBaseline []Merge
}

// Merge is a commit of the branch that changed a watched file.
type Merge struct {
	Commit string
}
