package provider

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/typed"
)

// partialHosts maps each partial resource type to its host: a typed resource that has the same fields, and whose
// mapping can therefore be reused.
var partialHosts = map[string]string{
	"kubernetes_labels":             "kubernetes_deployment_v1",
	"kubernetes_annotations":        "kubernetes_deployment_v1",
	"kubernetes_env":                "kubernetes_deployment_v1",
	"kubernetes_config_map_v1_data": "kubernetes_config_map_v1",
	"kubernetes_secret_v1_data":     "kubernetes_secret_v1",
}

// IsPartial reports whether a resource type manages only some fields of an object that something else creates, as
// kubernetes_labels does.
func IsPartial(resourceType string) bool { return partialHosts[resourceType] != "" }

// partial is the Mapping of a partial resource. It rewrites the resource's attributes as those of its host, and then
// uses the host's mapping.
type partial struct {
	host typed.Type
	// template is the chain of blocks that leads to a pod template.
	template []string
	// containers is the block that holds env: container or init_container.
	containers string
}

func newPartial(resourceType string, attributes value.Value) partial {
	p := partial{template: []string{"spec", "template"}, containers: "container"}
	host := partialHosts[resourceType]
	if text(attributes, "kind") == "CronJob" {
		host, p.template = "kubernetes_cron_job_v1", []string{"spec", "job_template", "spec", "template"}
	}
	if text(attributes, "init_container") != "" {
		p.containers = "init_container"
	}
	p.host, _ = typed.Lookup(host) // every host is a mapped type
	return p
}

func (p partial) FromConfiguration(arguments value.Value) (value.Value, error) {
	object, err := p.host.FromConfiguration(p.asHost(arguments))
	return withKind(object, arguments), err
}

func (p partial) FromState(attributes value.Value) (value.Value, error) {
	object, err := p.host.FromState(p.asHost(attributes))
	return withKind(object, attributes), err
}

func (p partial) Align(configured, inState value.Value) (value.Value, value.Value) {
	return p.host.Align(configured, inState)
}

func (p partial) Path(path []string) (fieldpath.Path, bool) {
	if len(path) == 0 {
		return nil, true
	}
	blocks := map[string][]string{
		"labels":               {"metadata", "labels"},
		"annotations":          {"metadata", "annotations"},
		"template_annotations": slices.Concat(p.template, []string{"metadata", "annotations"}),
		"env":                  slices.Concat(p.template, []string{"spec", p.containers}),
		"data":                 {"data"},
	}[path[0]]
	if blocks == nil {
		return nil, false
	}
	var inHost []string
	for _, block := range blocks[:len(blocks)-1] {
		inHost = append(inHost, block, "0")
	}
	inHost = append(inHost, blocks[len(blocks)-1])
	// An index in the resource's env is not the same index in the container's, so the path covers the whole list of
	// containers.
	if path[0] != "env" {
		inHost = append(inHost, path[1:]...)
	}
	return p.host.Path(inHost)
}

type fields = map[string]value.Value

func block(content fields) value.Value { return value.Tuple([]value.Value{value.Object(content)}) }

// asHost rewrites a partial resource's attributes in the shape of its host's attributes.
func (p partial) asHost(attributes value.Value) value.Value {
	of := func(names ...string) value.Value { return attribute(attributes, names...) }
	isEmpty := func(v value.Value) bool { return v.Known() && v.Len() == 0 }
	host := fields{"metadata": block(fields{
		"name": of("metadata", "name"), "namespace": of("metadata", "namespace"),
		"labels": of("labels"), "annotations": of("annotations"),
	})}
	if data := of("data"); !data.IsNull() {
		host["data"] = data
	}

	template := fields{}
	if annotations := of("template_annotations"); !isEmpty(annotations) {
		template["metadata"] = block(fields{"annotations": annotations})
	}
	if env := of("env"); !isEmpty(env) {
		template["spec"] = block(fields{p.containers: block(fields{"name": of(p.containers), "env": env})})
	}
	if len(template) > 0 {
		for _, name := range slices.Backward(p.template[1:]) {
			template = fields{name: block(template)}
		}
		host[p.template[0]] = block(template)
	}
	return value.Object(host)
}

// withKind replaces the host's apiVersion and kind in an object with those that the partial resource names, if it names
// any.
func withKind(object, attributes value.Value) value.Value {
	if attribute(attributes, "kind").IsNull() || !object.IsMapping() {
		return object
	}
	all := fields{}
	for _, key := range object.Keys() {
		all[key], _ = object.Field(key)
	}
	all["apiVersion"], all["kind"] = attribute(attributes, "api_version"), attribute(attributes, "kind")
	return value.Object(all).With(object.Own())
}
