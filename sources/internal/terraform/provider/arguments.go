package provider

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// ShapesCluster reports whether a resource type creates a cluster or its nodes.
func ShapesCluster(resourceType string) bool {
	return resourceType == "aws_eks_node_group" || resourceType == "aws_eks_cluster" || strings.HasPrefix(resourceType, "rancher2_cluster")
}

// specArguments lists, by resource type, the arguments that make up a resource's spec: what it asks of Helm, EKS or the
// cluster. Typed and partial resources are not listed, because nearly all of their arguments describe their object.
var specArguments = map[string][]string{
	HelmRelease: {
		"name", "namespace", "chart", "repository", "version", "reset_values", "reuse_values", "postrender",
		"values", "set", "set_list", "set_sensitive", "set_wo_revision",
	},
	Kubectl:  {"yaml_body", "override_namespace"},
	Manifest: {"manifest"},
	Addon:    {"cluster_name", "addon_name", "addon_version", "service_account_role_arn", "configuration_values"},
}

// IsSpecArgument reports whether an argument is compared as part of a resource's spec (see desired.Spec). Any other
// argument can only be compared with the attribute of the same name in state.
func IsSpecArgument(resourceType, argument string) bool {
	if names, listed := specArguments[resourceType]; listed || !WritesObject(resourceType) {
		return slices.Contains(names, argument)
	}
	isProviderOption := strings.HasPrefix(argument, "wait_") || slices.Contains([]string{"timeouts", "force", "field_manager"}, argument)
	return !isProviderOption && !IsWriteOnly(strings.TrimSuffix(argument, "_revision"))
}

// IsWriteOnly reports whether an argument is write-only, so that state never holds it. By convention, the names of such
// arguments end in _wo.
func IsWriteOnly(argument string) bool { return strings.HasSuffix(argument, "_wo") }

// RevisionsOf returns the possible names of a write-only argument's revision argument. A provider sends the write-only
// value only when that argument changes.
func RevisionsOf(writeOnly string) []string {
	return []string{writeOnly + "_revision", writeOnly + "_version"}
}

// helmDefaults holds the defaults of a helm_release that are the same in versions 2 and 3 of the provider.
var helmDefaults = map[string]value.Value{
	"wait": value.Bool(true), "render_subchart_notes": value.Bool(true), "timeout": value.Int(300), "max_history": value.Int(0),
	"atomic": value.Bool(false), "cleanup_on_fail": value.Bool(false), "create_namespace": value.Bool(false),
	"dependency_update": value.Bool(false), "disable_crd_hooks": value.Bool(false), "disable_openapi_validation": value.Bool(false),
	"disable_webhooks": value.Bool(false), "force_update": value.Bool(false), "lint": value.Bool(false),
	"pass_credentials": value.Bool(false), "recreate_pods": value.Bool(false), "replace": value.Bool(false),
	"skip_crds": value.Bool(false), "verify": value.Bool(false), "wait_for_jobs": value.Bool(false),
}

// randomDefaults holds the defaults of random_password and random_string.
var randomDefaults = map[string]value.Value{
	"upper": value.Bool(true), "lower": value.Bool(true), "special": value.Bool(true),
	"min_upper": value.Int(0), "min_lower": value.Int(0), "min_special": value.Int(0), "min_numeric": value.Int(0),
}

// Default returns what state holds for an argument that is not set, or null if rollcall does not know the default.
func Default(resourceType, argument string) value.Value {
	switch {
	case resourceType == HelmRelease:
		return helmDefaults[argument]
	case resourceType == "random_password" || resourceType == "random_string":
		return randomDefaults[argument]
	case argument == "wait_for_rollout" && WritesObject(resourceType):
		return value.Bool(true)
	}
	return value.Null()
}

// keptArguments lists, by resource type, the arguments that keep their value when they are removed from the
// configuration.
var keptArguments = map[string][]string{
	HelmRelease:          {"description"},
	"aws_eks_node_group": {"version", "release_version", "ami_type", "capacity_type", "disk_size", "instance_types"},
	"aws_eks_cluster":    {"version"},
}

// KeepsRemoved reports whether an argument is known to keep its value when it is removed, so that its removal needs no
// apply.
func KeepsRemoved(resourceType, argument string) bool {
	return slices.Contains(keptArguments[resourceType], argument)
}

// replacingArguments lists, by resource type, arguments that are known to force a replacement when their value changes.
// The types that write Kubernetes objects have rules of their own.
var replacingArguments = map[string][]string{
	"terraform_data":  {"triggers_replace"},
	"null_resource":   {"triggers"},
	"random_id":       {"byte_length", "prefix"},
	"random_password": {"length"},
	"random_string":   {"length"},
	Addon:             {"cluster_name", "addon_name"},
	"aws_eks_cluster": {"name"},
	"aws_eks_node_group": {
		"cluster_name", "node_group_name", "node_group_name_prefix", "node_role_arn", "ami_type", "capacity_type", "disk_size",
		"instance_types",
	},
}

// ForcesReplacement reports whether giving an argument another value is known to replace a resource that writes no
// Kubernetes object.
func ForcesReplacement(resourceType, argument string) bool {
	return slices.Contains(replacingArguments[resourceType], argument)
}
