package tfstate

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

// partialKinds lists the resource types that manage only some fields of an object. Each maps to the object's kind, or
// to "" if the resource names the kind itself.
var partialKinds = map[string]string{
	"kubernetes_annotations":        "",
	"kubernetes_labels":             "",
	"kubernetes_env":                "",
	"kubernetes_config_map_v1_data": "ConfigMap",
	"kubernetes_secret_v1_data":     "Secret",
}

// partialAttributes holds the attributes of every type in partialKinds. Only the keys of the maps are used.
type partialAttributes struct {
	APIVersion   string `json:"api_version"`
	Kind         string
	Metadata     []struct{ Name, Namespace string }
	FieldManager string `json:"field_manager"`

	Labels, Annotations, Data map[string]tfjson.Present
	TemplateAnnotations       map[string]tfjson.Present `json:"template_annotations"`

	Container     string
	InitContainer string `json:"init_container"`
	Env           []struct{ Name string }
}

// partialsOf lists the partial resources and the fields that each manages. It skips a resource whose attributes have an
// unexpected shape, so that the rest of the state stays readable. The fields of that resource are then treated as if
// another deploy tool had written them.
func partialsOf(resources []resource) []evidence.PartialResource {
	var partials []evidence.PartialResource
	for _, r := range resources {
		kind, isPartial := partialKinds[r.kind]
		if !isPartial || r.data || r.deposed {
			continue
		}
		var a partialAttributes
		if r.decode(&a) != nil || len(a.Metadata) != 1 {
			continue
		}
		partials = append(partials, evidence.PartialResource{
			Address: r.address,
			Object: evidence.Ref{
				Group:     schema.FromAPIVersionAndKind(a.APIVersion, a.Kind).Group,
				Kind:      cmp.Or(kind, a.Kind),
				Namespace: cmp.Or(a.Metadata[0].Namespace, "default"),
				Name:      a.Metadata[0].Name,
			},
			Manager: cmp.Or(a.FieldManager, "Terraform"),
			Paths:   a.paths(),
		})
	}
	return partials
}

func (a partialAttributes) paths() []fieldpath.Path {
	template := "spec.template"
	if a.Kind == "CronJob" {
		template = "spec.jobTemplate.spec.template"
	}
	paths := slices.Concat(
		keysUnder("metadata.labels", a.Labels),
		keysUnder("metadata.annotations", a.Annotations),
		keysUnder(template+".metadata.annotations", a.TemplateAnnotations),
		keysUnder("data", a.Data),
	)
	containers := fieldpath.MustParse(template + ".spec.containers")
	if a.InitContainer != "" {
		containers = fieldpath.MustParse(template + ".spec.initContainers")
	}
	for _, variable := range a.Env {
		within := fieldpath.Path{itemNamed(cmp.Or(a.InitContainer, a.Container)), {Name: "env"}, itemNamed(variable.Name)}
		paths = append(paths, slices.Concat(containers, within))
	}
	return paths
}

func keysUnder(parent string, entries map[string]tfjson.Present) []fieldpath.Path {
	var paths []fieldpath.Path
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		paths = append(paths, append(fieldpath.MustParse(parent), fieldpath.Step{Name: key}))
	}
	return paths
}

func itemNamed(name string) fieldpath.Step {
	return fieldpath.Step{Kind: fieldpath.Item, Keys: []fieldpath.Key{{Name: "name", Value: name}}}
}
