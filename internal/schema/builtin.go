package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtins caches the schemas of built-in types. They are derived from client-go's Go types and not from the cluster's
// OpenAPI document. The Go types need no download and say more, such as which zero values the server drops.
var builtins = struct {
	sync.Mutex
	structs map[reflect.Type]*Node
}{structs: map[reflect.Type]*Node{}}

// secondKeys maps a list's patch merge key to a second key, for the lists in which the merge key alone is not unique.
// For example, a Service can have port 53 for both TCP and UDP.
var secondKeys = map[string]string{"port": "protocol", "containerPort": "protocol", "topologyKey": "whenUnsatisfiable"}

// Builtin returns the schema of a kind that Kubernetes itself defines, or nil.
func Builtin(apiVersion, kind string) *Node {
	gvk := kubeschema.FromAPIVersionAndKind(apiVersion, kind)
	if gvk == apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return ofType(reflect.TypeFor[apiextensions.CustomResourceDefinition]())
	}
	if goType, ok := scheme.Scheme.AllKnownTypes()[gvk]; ok {
		return ofType(goType)
	}
	return nil
}

// Schemaless returns the schema of an unknown kind, which describes only the metadata.
func Schemaless() *Node {
	return &Node{Fields: map[string]*Node{"metadata": ofType(reflect.TypeFor[metav1.ObjectMeta]())}}
}

func ofType(t reflect.Type) *Node {
	builtins.Lock()
	defer builtins.Unlock()
	return describe(t)
}

// describe builds the schema of a Go type. The caller holds the lock of builtins.
func describe(t reflect.Type) *Node {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return &Node{Format: Quantity}
	case reflect.TypeFor[[]byte]():
		return &Node{Format: Base64}
	case reflect.TypeFor[apiextensions.JSONSchemaPropsOrArray](), reflect.TypeFor[apiextensions.JSONSchemaPropsOrBool]():
		return describe(reflect.TypeFor[apiextensions.JSONSchemaProps]())
	}
	kind := t.Kind()
	switch {
	case kind == reflect.Pointer:
		return describe(t.Elem())
	case kind == reflect.Slice || kind == reflect.Map:
		return &Node{Elem: describe(t.Elem())}
	case kind != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return &Node{}
	}
	node, ok := builtins.structs[t]
	if !ok {
		node = &Node{Fields: map[string]*Node{}, Closed: true}
		builtins.structs[t] = node
		addFields(node, t)
	}
	return node
}

// addFields adds the JSON fields of a Go struct to node, including those of embedded structs.
func addFields(node *Node, t reflect.Type) {
	for goField := range t.Fields() {
		name, _, _ := strings.Cut(goField.Tag.Get("json"), ",")
		if name == "" && goField.Anonymous {
			addFields(node, goField.Type)
		}
		if name == "" || name == "-" {
			continue
		}
		field := *describe(goField.Type)
		field.ZeroIsUnset = goField.Type.Kind() != reflect.Pointer && field.Format != Quantity
		field.Default = serverDefaults[t.Name()+"."+name]
		if key := goField.Tag.Get("patchMergeKey"); key != "" {
			field.Keys = []string{key}
			if second, ok := secondKeys[key]; ok {
				field.Keys = append(field.Keys, second)
			}
		} else if goField.Tag.Get("patchStrategy") == "merge" || t.Name()+"."+name == "HorizontalPodAutoscalerSpec.metrics" {
			field.Unordered = true
		}
		field.Unordered = field.Unordered || IsSet(t.Name()+"."+name)
		node.Fields[name] = &field
	}
}
