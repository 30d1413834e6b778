package evidencetest

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// ResourceManager is the field manager of every object that a resource writes.
const ResourceManager = "HashiCorp"

// RemoveReleases leaves a state with no Helm release, and an empty cluster.
func (w *World) RemoveReleases() {
	w.App, w.Releases, w.State.Releases = nil, nil, nil
	clear(w.live)
}

// Create adds a unit that is not a Helm release. Terraform writes it directly, and puts no mark on
// its objects.
func (w *World) Create(address string, manifests ...string) *evidence.Unit {
	unit := &evidence.Unit{
		ID: address, Address: address, Noun: "resource", Cluster: w.Cluster,
		Block: &evidence.Block{File: "infra/objects.tf", Line: 1 + 10*len(w.Resources)},
		Tool: evidence.Tool{
			Name: "Terraform", Source: "the configuration", Managers: regexp.MustCompile("^" + ResourceManager + "$"),
		},
		Live: map[evidence.Ref]*evidence.LiveObject{},
	}
	w.Resources = append(w.Resources, unit)
	w.apply(unit, Installed, manifests)
	return unit
}

// Update has Terraform write a new version of such a unit. It deletes no object.
func (w *World) Update(unit *evidence.Unit, manifests ...string) { w.apply(unit, Applied, manifests) }

func (w *World) apply(unit *evidence.Unit, at time.Time, manifests []string) {
	version := &evidence.Desired{
		Name:    fmt.Sprintf("serial %d", len(unit.History)+1),
		Created: at, First: len(unit.History) == 0, Applied: true, Objects: Objects(manifests...),
	}
	unit.History = slices.Insert(unit.History, 0, version)
	for ref, object := range version.Objects {
		unit.Live[ref] = w.write(ref, object.APIVersion, object.Body, ResourceManager, at)
	}
}
