package typed

import (
	"maps"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// derivations holds, by Go type, the defaults that the API server copies from another field. It records
// them as the provider's own, so they would look like something that a configuration once had.
// Each adds to asked only what held has too.
var derivations = map[string]func(asked, held value.Value) value.Value{
	"Job":                   labelsFromTemplate,
	"ReplicationController": labelsFromTemplate,
	"PodSpec":               hostPortsFromContainerPorts,
	"ResourceRequirements": func(asked, held value.Value) value.Value {
		return inherit(asked, held, "requests", dig(asked, "limits"))
	},
	"LimitRangeItem": func(asked, held value.Value) value.Value {
		asked = inherit(asked, held, "default", dig(asked, "max"))
		asked = inherit(asked, held, "defaultRequest", dig(asked, "default"))
		return inherit(asked, held, "defaultRequest", dig(asked, "min"))
	},
}

func labelsFromTemplate(asked, held value.Value) value.Value {
	metadata := inherit(dig(asked, "metadata"), dig(held, "metadata"), "labels", dig(asked, "spec", "template", "metadata", "labels"))
	return withField(asked, "metadata", metadata)
}

func hostPortsFromContainerPorts(asked, held value.Value) value.Value {
	if isZero(dig(asked, "hostNetwork")) {
		return asked
	}
	addHostPort := func(port, heldPort value.Value) value.Value {
		if dig(port, "hostPort").IsNull() && same(dig(port, "containerPort"), dig(heldPort, "hostPort")) {
			return withField(port, "hostPort", dig(port, "containerPort"))
		}
		return port
	}
	addHostPorts := func(container, heldContainer value.Value) value.Value {
		return withEach(container, heldContainer, "ports", addHostPort)
	}
	return withEach(withEach(asked, held, "containers", addHostPorts), held, "initContainers", addHostPorts)
}

// inherit adds the entries of source to the map in a field of asked, if it lacks them and held has them.
func inherit(asked, held value.Value, name string, source value.Value) value.Value {
	own := dig(asked, name)
	entries := map[string]value.Value{}
	for key, entry := range fieldsOf(source) {
		heldEntry := dig(held, name, key)
		if same(entry, heldEntry) || !entry.Known() && !heldEntry.IsNull() {
			entries[key] = entry
		}
	}
	switch {
	case !own.ShapeKnown():
		return asked
	case !source.ShapeKnown() && !dig(held, name).IsNull():
		maps.Copy(entries, fieldsOf(own))
		return withField(asked, name, like(own, value.Open(source, entries)))
	case len(entries) == 0:
		return asked
	}
	maps.Copy(entries, fieldsOf(own))
	return withField(asked, name, withFields(own, entries))
}

// withEach replaces each item of a list in asked, given the item at the same position in held.
func withEach(asked, held value.Value, name string, change func(asked, held value.Value) value.Value) value.Value {
	list, heldItems := dig(asked, name), dig(held, name).Items()
	if !list.IsSequence() {
		return asked
	}
	items := list.Items()
	for i := range min(len(items), len(heldItems)) {
		items[i] = change(items[i], heldItems[i])
	}
	return withField(asked, name, like(list, value.Tuple(items)))
}
