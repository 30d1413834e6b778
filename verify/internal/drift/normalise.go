package drift

import (
	"encoding/base64"
	"maps"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// Comparable returns the part of an object that a manifest can set and that the API server stores as it was sent. It moves
// a Secret's stringData into data, as the server does. The result shares nested maps and lists with body.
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
		value := nested.Value(body, "metadata", name)
		if value != nil {
			metadata[name] = value
		}
	}
	kept["metadata"] = metadata
	written := nested.Map(body, "stringData")
	if ref.Is("", "Secret") && written != nil {
		data := map[string]any{}
		maps.Copy(data, nested.Map(body, "data"))
		for name, value := range written {
			data[name] = nil
			if value != nil {
				data[name] = base64.StdEncoding.EncodeToString([]byte(Text(value)))
			}
		}
		kept["data"] = data
		delete(kept, "stringData")
	}
	return kept
}

// withToolMetadata adds the labels and the annotation that the tool writes over whatever the manifest declares. A label is
// added only if the live object has the tool's value for it. If the live object has the tool's signature annotation, that
// annotation is expected to name this unit.
func withToolMetadata(declared, live map[string]any, tool evidence.Tool) map[string]any {
	metadata := nested.Map(declared, "metadata")
	set := func(section, name, value string) {
		entries := map[string]any{}
		maps.Copy(entries, nested.Map(metadata, section))
		entries[name] = value
		metadata[section] = entries
	}
	for name, value := range tool.Labels {
		if nested.Value(live, "metadata", "labels", name) == value {
			set("labels", name, value)
		}
	}
	value, signs := tool.Annotations[tool.Signature]
	if signs && nested.Value(live, "metadata", "annotations", tool.Signature) != nil {
		set("annotations", tool.Signature, value)
	}
	return declared
}
