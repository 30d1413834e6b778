package evidencetest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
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

// Create adds a unit that is not a Helm release. Terraform writes its objects directly, and adds no labels or
// annotations to them.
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

// Write is like Create, for a resource of the kubernetes or kubectl provider, which has one object. State and the
// cluster have the same UID for the object.
func (w *World) Write(address, manifest string) *evidence.Unit {
	unit := w.Create(address, manifest)
	resourceType, _, _ := strings.Cut(address, ".")
	unit.Resource = &evidence.Resource{Address: address, Type: resourceType}
	ref, object := unit.SoleObject()
	object.UID = "uid-of-" + ref.Name
	w.Mutate(ref, "metadata: {uid: "+object.UID+"}")
	return unit
}

// WriteTyped is like Write, for a resource whose state is refreshed from the cluster. State and the cluster have the
// manifest inState, and the configuration evaluates with certainty to the manifest configured.
func (w *World) WriteTyped(address, inState, configured string) *evidence.Unit {
	unit := w.Write(address, inState)
	_, object := unit.SoleObject()
	object.Refreshed = &evidence.Refreshed{InState: object.Body, Configured: YAML(configured)}
	object.Body = YAML(configured)
	return unit
}

// WritePartial adds a resource such as kubernetes_labels, which has applied some fields of an existing object as the
// given field manager. keys holds those fields, in YAML.
func (w *World) WritePartial(address, manager string, ref evidence.Ref, keys string) *evidence.Unit {
	w.Edit(ref, manager, keys)
	resourceType, _, _ := strings.Cut(address, ".")
	unit := &evidence.Unit{
		ID: address, Address: address, Noun: "resource", Cluster: w.Cluster,
		Resource: &evidence.Resource{Address: address, Type: resourceType},
		Tool: evidence.Tool{
			Name: "Terraform", Source: "the configuration", Managers: regexp.MustCompile("^" + manager + "$"),
			ServerSide: true, Manager: manager, MissingForceSetting: "force = true",
		},
		History: []*evidence.Manifest{{
			Name: "Terraform", Created: Edited, Applied: true, Objects: evidence.Objects{ref: {Body: YAML(keys), Partial: true}},
		}},
		Live: map[evidence.Ref]*evidence.LiveObject{ref: w.live[ref]},
	}
	w.Resources = append(w.Resources, unit)
	return unit
}

// Update simulates Terraform writing a new version of a unit that Create or Write added. It deletes no object.
func (w *World) Update(unit *evidence.Unit, manifests ...string) { w.apply(unit, Applied, manifests) }

func (w *World) apply(unit *evidence.Unit, at time.Time, manifests []string) {
	version := &evidence.Manifest{
		Name:    fmt.Sprintf("serial %d", len(unit.History)+1),
		Created: at, First: len(unit.History) == 0, Applied: true, Objects: Objects(manifests...),
	}
	unit.History = slices.Insert(unit.History, 0, version)
	for ref, object := range version.Objects {
		unit.Live[ref] = w.write(ref, object.APIVersion, object.Body, ResourceManager, at)
	}
}
