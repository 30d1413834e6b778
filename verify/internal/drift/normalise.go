package drift

import (
	"encoding/base64"
	"maps"

	"github.com/rollcall/rollcall/internal/evidence"
)

const (
	releaseAnnotation = "meta.helm.sh/release-name"
	managedByLabel    = "app.kubernetes.io/managed-by"
)

// Comparable returns the part of an object that a chart can set and the server keeps as it was
// sent. It shares the rest of its structure with body.
func Comparable(ref evidence.Ref, body map[string]any) map[string]any {
	if body == nil {
		return nil
	}
	kept := maps.Clone(body)
	delete(kept, "apiVersion")
	delete(kept, "kind")
	delete(kept, "status")
	metadata := map[string]any{}
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if value := evidence.Dig(body, "metadata", name); value != nil {
			metadata[name] = value
		}
	}
	kept["metadata"] = metadata
	if written := evidence.DigMap(body, "stringData"); ref.Is("", "Secret") && written != nil {
		data := map[string]any{}
		maps.Copy(data, evidence.DigMap(body, "data"))
		for name, value := range written {
			if data[name] = nil; value != nil {
				data[name] = base64.StdEncoding.EncodeToString([]byte(Text(value)))
			}
		}
		kept["data"] = data
		delete(kept, "stringData")
	}
	return kept
}

// asHelmSends overwrites the managed-by label, as Helm does whatever the chart says, and expects
// the object to belong to this release if it names one.
func asHelmSends(declared, live map[string]any, release string) map[string]any {
	metadata := evidence.DigMap(declared, "metadata")
	set := func(section, name, value string) {
		entries := map[string]any{}
		maps.Copy(entries, evidence.DigMap(metadata, section))
		entries[name] = value
		metadata[section] = entries
	}
	if evidence.Dig(live, "metadata", "labels", managedByLabel) == "Helm" {
		set("labels", managedByLabel, "Helm")
	}
	if evidence.Dig(live, "metadata", "annotations", releaseAnnotation) != nil {
		set("annotations", releaseAnnotation, release)
	}
	return declared
}

// OwnedBy reports whether a live object carries the mark of the given release.
func OwnedBy(live map[string]any, namespace, release string) bool {
	annotations := evidence.DigMap(live, "metadata", "annotations")
	return annotations[releaseAnnotation] == release && annotations["meta.helm.sh/release-namespace"] == namespace
}
