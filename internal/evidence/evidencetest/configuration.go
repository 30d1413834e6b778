package evidencetest

import "github.com/rollcall/rollcall/internal/evidence"

// Declare adds a release to the commit's configuration, with no difference from state.
func (w *World) Declare(release *evidence.Release) *evidence.ConfiguredResource {
	release.Configured = &evidence.ConfiguredResource{
		Address: release.InState.Address, Namespace: release.Namespace, Name: release.Name,
		Block: release.Block, InState: release.InState, Compared: 4,
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Releases = append(w.Configuration.Releases, release.Configured)
	return release.Configured
}

// DeclareResource is like Declare, for a resource that writes an object directly.
func (w *World) DeclareResource(unit *evidence.Unit) *evidence.ConfiguredResource {
	_, object := unit.SoleObject()
	configured := &evidence.ConfiguredResource{
		Address: unit.Address, Type: unit.Resource.Type, Block: unit.Block, Compared: 4,
		Object: &evidence.ConfiguredObject{Configured: object.Body, InState: object.Body},
	}
	if object.Refreshed != nil {
		configured.Object.Configured, configured.Object.InState = object.Refreshed.Configured, object.Refreshed.InState
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Resources = append(w.Configuration.Resources, configured)
	return configured
}
