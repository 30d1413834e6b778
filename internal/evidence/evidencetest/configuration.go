package evidencetest

import "github.com/rollcall/rollcall/internal/evidence"

// Declare records that the commit's configuration was evaluated, and asks for a release as state has it.
func (w *World) Declare(release *evidence.Release) *evidence.Declared {
	release.Declared = &evidence.Declared{
		Address: release.Intent.Address, Namespace: release.Namespace, Name: release.Name,
		Block: release.Block, Stored: release.Intent, Compared: 4,
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Releases = append(w.Configuration.Releases, release.Declared)
	return release.Declared
}
