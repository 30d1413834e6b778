package typed

import (
	"maps"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// derivations handles, by Go type, the fields that the API server defaults by copying another field, such as a
// container's requests from its limits. The API server records the provider as their field manager, so they would look
// like fields that the configuration once set. Each function adds such a field to configured, but only if inState has
// it too.
var derivations = map[string]func(configured, inState value.Value) value.Value{
	"Job":                   labelsFromTemplate,
	"ReplicationController": labelsFromTemplate,
	"PodSpec":               hostPortsFromContainerPorts,
	"ResourceRequirements": func(configured, inState value.Value) value.Value {
		return inherit(configured, inState, "requests", dig(configured, "limits"))
	},
	"LimitRangeItem": func(configured, inState value.Value) value.Value {
		configured = inherit(configured, inState, "default", dig(configured, "max"))
		configured = inherit(configured, inState, "defaultRequest", dig(configured, "default"))
		return inherit(configured, inState, "defaultRequest", dig(configured, "min"))
	},
}

func labelsFromTemplate(configured, inState value.Value) value.Value {
	templateLabels := dig(configured, "spec", "template", "metadata", "labels")
	metadata := inherit(dig(configured, "metadata"), dig(inState, "metadata"), "labels", templateLabels)
	return withField(configured, "metadata", metadata)
}

func hostPortsFromContainerPorts(configured, inState value.Value) value.Value {
	if isZero(dig(configured, "hostNetwork")) {
		return configured
	}
	addHostPort := func(port, statePort value.Value) value.Value {
		if dig(port, "hostPort").IsNull() && same(dig(port, "containerPort"), dig(statePort, "hostPort")) {
			return withField(port, "hostPort", dig(port, "containerPort"))
		}
		return port
	}
	addHostPorts := func(container, stateContainer value.Value) value.Value {
		return withEach(container, stateContainer, "ports", addHostPort)
	}
	return withEach(withEach(configured, inState, "containers", addHostPorts), inState, "initContainers", addHostPorts)
}

// inherit copies entries of source into the named map of configured. It copies only the entries that configured lacks
// and that inState has with the same value.
func inherit(configured, inState value.Value, name string, source value.Value) value.Value {
	own := dig(configured, name)
	entries := map[string]value.Value{}
	for key, entry := range fieldsOf(source) {
		stateEntry := dig(inState, name, key)
		if same(entry, stateEntry) || !entry.Known() && !stateEntry.IsNull() {
			entries[key] = entry
		}
	}
	switch {
	case !own.ShapeKnown():
		return configured
	case !source.ShapeKnown() && !dig(inState, name).IsNull():
		maps.Copy(entries, fieldsOf(own))
		return withField(configured, name, like(own, value.Open(source, entries)))
	case len(entries) == 0:
		return configured
	}
	maps.Copy(entries, fieldsOf(own))
	return withField(configured, name, withFields(own, entries))
}

// withEach applies change to each item of the named list in configured, together with the item at the same position in
// inState.
func withEach(configured, inState value.Value, name string, change func(configured, inState value.Value) value.Value) value.Value {
	list, stateItems := dig(configured, name), dig(inState, name).Items()
	if !list.IsSequence() {
		return configured
	}
	items := list.Items()
	for i := range min(len(items), len(stateItems)) {
		items[i] = change(items[i], stateItems[i])
	}
	return withField(configured, name, like(list, value.Tuple(items)))
}
