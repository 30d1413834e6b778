package config

// Previews holds the keys by which a target of `rollcall serve` previews pull requests. They are not settings, so neither a variable
// nor a repository's own file can set them.
type Previews struct {
	// Enabled is the key "preview", and Forks the key "previewForks".
	Enabled, Forks bool
}

func (p *Previews) addReaders(readers map[string]reader) {
	for key, field := range map[string]*bool{"preview": &p.Enabled, "previewForks": &p.Forks} {
		readers[key] = scalar(func(text string) error { return boolValue(field).setAll([]string{text}) })
	}
}
