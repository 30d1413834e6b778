package drift

import (
	"encoding/base64"
	"maps"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// Comparable returns the part of an object that a manifest can set and the server keeps as it was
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
		if value := nested.Value(body, "metadata", name); value != nil {
			metadata[name] = value
		}
	}
	kept["metadata"] = metadata
	if written := nested.Map(body, "stringData"); ref.Is("", "Secret") && written != nil {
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

// withMarks adds the tool's labels, which it writes over whatever is declared. If the live object
// has the tool's signature, that is expected to name this unit.
func withMarks(declared, live map[string]any, tool evidence.Tool) map[string]any {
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
