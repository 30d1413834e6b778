package evidencetest

import "github.com/rollcall/rollcall/internal/evidence"

// Declare records that the commit's configuration was evaluated, and asks for a release as state has it.
func (w *World) Declare(release *evidence.Release) *evidence.ConfiguredResource {
	release.Configured = &evidence.ConfiguredResource{
		Address: release.InState.Address, Namespace: release.Namespace, Name: release.Name,
		Block: release.Block, InState: release.InState, Compared: 4,
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Releases = append(w.Configuration.Releases, release.Configured)
	return release.Configured
}

// DeclareResource is Declare for a resource that writes an object itself.
func (w *World) DeclareResource(unit *evidence.Unit) *evidence.ConfiguredResource {
	_, object := unit.SoleObject()
	declared := &evidence.ConfiguredResource{
		Address: unit.Address, Type: unit.Resource.Type, Block: unit.Block, Compared: 4,
		Object: &evidence.ConfiguredObject{Configured: object.Body, InState: object.Body},
	}
	if object.Refreshed != nil {
		declared.Object.Configured, declared.Object.InState = object.Refreshed.Configured, object.Refreshed.InState
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Resources = append(w.Configuration.Resources, declared)
	return declared
}
