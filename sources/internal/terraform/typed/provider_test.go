//go:build e2e

package typed

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/test/lab"
)

// notMapped holds every other resource type of the provider.
var notMapped = []string{
	// These have no fixed kind, or own only part of an object.
	"kubernetes_manifest", "kubernetes_labels", "kubernetes_annotations", "kubernetes_env",
	"kubernetes_config_map_v1_data", "kubernetes_secret_v1_data", "kubernetes_node_taint",
	// These use an API that Kubernetes has removed.
	"kubernetes_certificate_signing_request", "kubernetes_cron_job", "kubernetes_csi_driver", "kubernetes_ingress",
	"kubernetes_horizontal_pod_autoscaler_v2beta2", "kubernetes_pod_disruption_budget",
	"kubernetes_pod_security_policy", "kubernetes_pod_security_policy_v1beta1",
	// These leave no lasting object.
	"kubernetes_certificate_signing_request_v1", "kubernetes_token_request_v1",
	// This has nested attributes where the others have blocks.
	"kubernetes_validating_admission_policy_v1",
	// k8s.io/api lacks this kind.
	"kubernetes_api_service", "kubernetes_api_service_v1",
}

// needRemovedAPI holds the blocks that make kubernetes_horizontal_pod_autoscaler use autoscaling/v2beta2.
var needRemovedAPI = setOf("HorizontalPodAutoscalerSpec.behavior", "HorizontalPodAutoscalerSpec.metric")

// onCluster starts a scenario with a provider, on a cluster of its own.
func onCluster(t *testing.T, program lab.Program) *lab.Scenario {
	cluster, err := lab.StartControlPlane("lab")
	lab.Must(t, err)
	t.Cleanup(cluster.Stop)
	s := lab.NewScenario(t, cluster)
	s.Provider = program
	return s
}

// audit walks the provider's schema beside the API's types.
type audit struct {
	// faults is a set, since many resource types share a block.
	faults map[string]bool
	// seen holds each attribute and each field, as the tables spell them.
	seen map[string]bool
}

func (a audit) require(holds bool, format string, args ...any) {
	if !holds {
		a.faults[fmt.Sprintf(format, args...)] = true
	}
}

// fieldOf reports false for an attribute that sets no field.
func (a audit) fieldOf(s *structure, attribute string) (field, bool) {
	key := s.name + "." + attribute
	a.seen[key] = true
	if s.providerOnly(attribute) || writeOnly[key] {
		return field{}, false
	}
	f, mapped := s.attribute(attribute)
	a.require(mapped || needRemovedAPI[key], "%s maps to no field, and is no exception", key)
	a.seen[f.id] = true
	return f, mapped
}

func (a audit) block(goType reflect.Type, block lab.SchemaBlock) {
	s := structureOf(goType)
	for name, attribute := range block.Attributes {
		if f, mapped := a.fieldOf(s, name); mapped {
			a.attribute(f, attribute.Type)
		}
	}
	for name, nested := range block.BlockTypes {
		f, mapped := a.fieldOf(s, name)
		if !mapped {
			continue
		}
		if isList(f.goType) {
			a.require(nested.NestingMode != "set" || schema.IsSet(f.id), "%s is a set in the provider", f.id)
			f = f.element()
		}
		a.require(nested.NestingMode == "list" || nested.NestingMode == "set", "%s is not a list in state", f.id)
		a.require(isBlock(f.goType), "%s is a block in the provider, and %s in the API", f.id, f.goType)
		if isBlock(f.goType) {
			a.block(f.goType, nested.Block)
		}
	}
}

// attribute takes a type such as "string" or ["set", "string"].
func (a audit) attribute(f field, providerType any) {
	kind := f.goType.Kind()
	if collection, ok := providerType.([]any); ok {
		fits := isList(f.goType)
		if collection[0] == "map" {
			fits = kind == reflect.Map
		}
		a.require(fits && !isBlock(f.goType.Elem()), "%s is %v in the provider, and %s in the API", f.id, providerType, f.goType)
		a.require(collection[0] != "set" || schema.IsSet(f.id), "%s is a set in the provider", f.id)
		return
	}
	sample := map[any]string{"string": "1", "number": "1", "bool": "true"}[providerType]
	parsed, expected := parse(f, sample)
	a.require(!parsed.IsNull(), "%s is a %v in the provider, and must be %s", f.id, providerType, expected)

	isNumber := kind == reflect.Int32 || kind == reflect.Int64
	if isNumber && f.pointer {
		listed := numbersAsStrings[f.id] || octal[f.id]
		a.require(listed == (providerType == "string"), "%s is a %v in the provider, unlike in numbersAsStrings", f.id, providerType)
	}
}

func TestEveryAttributeOfTheRealProviderIsMapped(t *testing.T) {
	a := audit{faults: map[string]bool{}, seen: map[string]bool{}}
	for _, program := range []lab.Program{lab.KubernetesProvider, lab.KubernetesProvider2} {
		resources := onCluster(t, program).ResourceSchemas()
		for name, resource := range resources {
			mapping, isMapped := Lookup(name)
			a.require(isMapped != slices.Contains(notMapped, name), "%s must be either mapped or in notMapped", name)
			if isMapped {
				a.block(mapping.goType, resource.Block)
			}
		}
		for _, name := range ResourceTypes() {
			_, exists := resources[name]
			a.require(exists, "provider %s has no %s", program.Version, name)
		}
	}
	for _, keys := range [][]string{
		keysOf(renames), keysOf(notSent), keysOf(shared), keysOf(writeOnly), keysOf(octal), keysOf(numbersAsStrings),
		keysOf(meaningfulZeros),
	} {
		for _, key := range keys {
			a.require(a.seen[key], "%s is in a table, and in neither provider", key)
		}
	}
	for _, fault := range keysOf(a.faults) {
		t.Error(fault)
	}
}

func keysOf[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }
