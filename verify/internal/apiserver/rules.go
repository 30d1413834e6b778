package apiserver

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// rules is the table of the API server's rules that are not in its OpenAPI schema, and that a chart's values can break.
// Each row is a function that takes a Go type of the Kubernetes API, and it is run wherever an object has a value of that
// type. A rule must allow a field to be missing if the server has a default for it.
//
// To find more rules, run TestMutatedCharts on real charts. It lists what the lab's server refuses and this table lacks.
var rules = byType(
	on(labelSelector),

	on(podTemplate), on(podSpec), on(container), on(containerPort), on(envVar), on(envSource), on(envFrom), on(fieldSelector),
	on(configMapKey), on(secretKey), on(keyToPath), on(volume), on(volumeMount), on(resources), on(probe), on(lifecycleHandler),
	on(httpGet), on(tcpSocket), on(securityContext), on(podSecurityContext), on(seccompProfile), on(hostAlias),

	on(toleration), on(nodeSelector), on(nodeRequirement), on(preferredNodes), on(podAffinityTerm), on(preferredPods), on(spreadConstraint),

	on(deployment), on(daemonSet), on(statefulSet), on(job), on(jobSpec), on(cronJob), on(disruptionBudget), on(autoscaler),
	on(metricTarget), on(scalingPolicy),

	on(service), on(servicePort), on(ingress), on(ingressRule), on(ingressPath), on(ingressBackend), on(policyPeer), on(ipBlock),

	on(configMap), on(secret), on(claim), on(claimSpec), on(policyRule), on(subject), on(clusterRoleBinding),
	on(mutatingWebhook), on(validatingWebhook),
)

// rule is one row of the table.
type rule struct {
	takes reflect.Type
	run   func(value any, f field)
}

func on[T any](check func(*T, field)) rule {
	return rule{takes: reflect.TypeFor[T](), run: func(value any, f field) { check(value.(*T), f) }}
}

func byType(rows ...rule) map[reflect.Type]rule {
	table := map[reflect.Type]rule{}
	for _, row := range rows {
		table[row.takes] = row
	}
	return table
}

// ruleCheck is one run of the table over an object.
type ruleCheck struct {
	// object and old are the write's objects as Go types. old is nil for a new object.
	object, old   runtime.Object
	serviceRanges []string

	violations []Violation
	badImages  []fieldpath.Path
}

// field is the place in an object that a rule is looking at.
type field struct {
	*ruleCheck
	path fieldpath.Path
}

// at returns a field inside f.
func (f field) at(names ...string) field {
	for _, name := range names {
		f.path = f.path.Child(name)
	}
	return f
}

// item returns an item of the list f.
func (f field) item(index int) field {
	f.path = append(slices.Clip(f.path), fieldpath.Step{Kind: fieldpath.Index, Index: index})
	return f
}

// must records a violation of a rule unless ok is true.
func (f field) must(ok bool, rule string) {
	if !ok {
		f.violations = append(f.violations, Violation{Path: f.path, Rule: rule})
	}
}

// required records a violation if a text is empty.
func (f field) required(text string) { f.must(text != "", "is required") }

// checkRules runs the table over an object. It checks only the metadata of a custom resource, and of an object that does
// not decode because a field has the wrong type.
func checkRules(object map[string]any, write Write) (violations []Violation, badImages []fieldpath.Path) {
	root := field{ruleCheck: &ruleCheck{serviceRanges: write.ServiceRanges}}
	var metadata metav1.ObjectMeta
	if nested.Convert(nested.Map(object, "metadata"), &metadata) == nil {
		objectName(nested.String(object, "kind"), metadata.Name, root.at("metadata", "name"))
		labelsAndAnnotations(&metadata, root.at("metadata"))
	}
	if decoded, ok := Decode(object); ok {
		root.object = decoded
		root.old, _ = Decode(write.Old)
		root.walk(reflect.ValueOf(decoded))
	}
	return root.violations, root.badImages
}

// Decode returns an object as the Go type of its kind. ok is false if client-go has no such type, or if a field of the
// object does not fit it.
func Decode(object map[string]any) (decoded runtime.Object, ok bool) {
	decoded, err := scheme.Scheme.New(kubeschema.FromAPIVersionAndKind(nested.String(object, "apiVersion"), nested.String(object, "kind")))
	if err != nil || nested.Convert(object, decoded) != nil {
		return nil, false
	}
	return decoded, true
}

// walk runs the table on a value and on everything inside it.
func (f field) walk(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			f.walk(value.Elem())
		}
	case reflect.Slice:
		for i := 0; i < value.Len() && value.Type().Elem().Kind() == reflect.Struct; i++ {
			f.item(i).walk(value.Index(i))
		}
	case reflect.Struct:
		if row, found := rules[value.Type()]; found {
			row.run(value.Addr().Interface(), f)
		}
		for goField, inner := range value.Fields() {
			switch name, _, _ := strings.Cut(goField.Tag.Get("json"), ","); {
			case goField.Anonymous && name == "":
				f.walk(inner)
			case name != "" && name != "status" && name != "metadata":
				f.at(name).walk(inner)
			}
		}
	default:
	}
}
