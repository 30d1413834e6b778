package evidencetest

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// HelmManager is the field manager of every object that a release writes.
const HelmManager = "terraform-provider-helm_v3.1.0_x5"

// Install adds a release that Terraform installed with the values {replicas: 2}.
func (w *World) Install(name string, manifests ...string) *evidence.Release {
	release := &evidence.Release{
		Namespace: Namespace, Name: name, Cluster: w.Cluster,
		InState: &evidence.ReleaseInState{
			Address: "helm_release." + name, Namespace: Namespace, Name: name,
			ChartName: name, Version: "1.0.0", Values: YAML("replicas: 2"), FirstDeployed: Installed,
		},
		Block: &evidence.Block{File: "infra/main.tf", Line: 1 + 10*len(w.Releases)},
		Live:  map[evidence.Ref]*evidence.LiveObject{},
	}
	w.Releases = append(w.Releases, release)
	w.State.Releases = append(w.State.Releases, release.InState)
	revision := w.record(release, Installed, manifests)
	revision.Install = true
	return release
}

// Upgrade simulates Terraform upgrading a release to the given manifests. As in Helm, the objects that the new
// manifests leave out are deleted.
func (w *World) Upgrade(release *evidence.Release, manifests ...string) *evidence.Revision {
	previous := release.Newest()
	previous.Status = "superseded"
	revision := w.record(release, Applied, manifests)
	for ref := range previous.Objects {
		if revision.Objects[ref] == nil {
			w.Delete(ref)
		}
	}
	return revision
}

// Revise adds a revision to App that has the given values and changes no object. State does not know about the
// revision, as after a `helm upgrade` by hand.
func (w *World) Revise(values string) *evidence.Revision {
	revision := *w.App.Newest()
	w.App.Newest().Status = "superseded"
	revision.Number++
	revision.Install, revision.Created, revision.Values = false, Applied, YAML(values)
	w.App.Revisions = slices.Insert(w.App.Revisions, 0, &revision)
	return &revision
}

// record adds a deployed revision to a release, and writes its objects to the cluster.
func (w *World) record(release *evidence.Release, at time.Time, manifests []string) *evidence.Revision {
	revision := &evidence.Revision{
		Number: len(release.Revisions) + 1, Status: "deployed", Created: at, FirstDeployed: Installed,
		Chart: release.Name, ChartVersion: "1.0.0", Values: release.InState.Values, Objects: Objects(manifests...),
	}
	release.Revisions = slices.Insert(release.Revisions, 0, revision)
	release.InState.Revision = revision.Number
	marks := map[string]any{"metadata": map[string]any{
		"labels": map[string]any{"app.kubernetes.io/managed-by": "Helm"},
		"annotations": map[string]any{
			"meta.helm.sh/release-name": release.Name, "meta.helm.sh/release-namespace": release.Namespace,
		},
	}}
	for ref, object := range revision.Objects {
		release.Live[ref] = w.write(ref, object.APIVersion, merge(object.Body, marks), HelmManager, at)
	}
	return revision
}
