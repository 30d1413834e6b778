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

// DeclareResource is Declare for a resource that writes an object itself.
func (w *World) DeclareResource(unit *evidence.Unit) *evidence.Declared {
	_, object := unit.SoleObject()
	declared := &evidence.Declared{
		Address: unit.Address, Type: unit.Resource.Type, Block: unit.Block, Compared: 4,
		Object: &evidence.DeclaredObject{Asked: object.Body, Held: object.Body},
	}
	if object.Refreshed != nil {
		declared.Object.Asked, declared.Object.Held = object.Refreshed.Asked, object.Refreshed.Held
	}
	w.Configuration.Dir = "infra"
	w.Configuration.Resources = append(w.Configuration.Resources, declared)
	return declared
}
