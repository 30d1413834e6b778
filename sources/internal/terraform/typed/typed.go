// Package typed turns the typed resources of the kubernetes provider, such as kubernetes_deployment_v1, into the
// Kubernetes objects that they manage. Start at [Lookup] and [Type.FromConfiguration].
//
// The provider names its attributes after the fields of the Kubernetes API, so one walk over the API's Go types serves
// every kind. exceptions.go lists where the provider departs from those types, and behaviour.go describes its defaults
// and what it does on an update.
package typed

import (
	"maps"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Type is a resource type of the provider, and the kind of object that it manages.
type Type struct {
	APIVersion, Kind string
	goType           reflect.Type
}

// types is keyed by resource type. It leaves out those that use an API which Kubernetes has removed,
// such as kubernetes_ingress and kubernetes_cron_job.
var types = func() map[string]Type {
	all := map[string]Type{}
	add := func(version schema.GroupVersion, object any, names ...string) {
		goType := reflect.TypeOf(object)
		for _, name := range names {
			all["kubernetes_"+name] = Type{APIVersion: version.String(), Kind: goType.Name(), goType: goType}
		}
	}
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	rbac, networking := rbacv1.SchemeGroupVersion, networkingv1.SchemeGroupVersion
	storage, admission := storagev1.SchemeGroupVersion, admissionv1.SchemeGroupVersion

	add(core, corev1.Namespace{}, "namespace", "namespace_v1")
	add(core, corev1.Secret{}, "secret", "secret_v1")
	add(core, corev1.ConfigMap{}, "config_map", "config_map_v1")
	add(core, corev1.ServiceAccount{}, "service_account", "service_account_v1", "default_service_account", "default_service_account_v1")
	add(core, corev1.ResourceQuota{}, "resource_quota", "resource_quota_v1")
	add(core, corev1.LimitRange{}, "limit_range", "limit_range_v1")
	add(core, corev1.Service{}, "service", "service_v1")
	add(core, corev1.Endpoints{}, "endpoints", "endpoints_v1") //nolint:staticcheck // The API is deprecated, and still served.
	add(core, corev1.PersistentVolume{}, "persistent_volume", "persistent_volume_v1")
	add(core, corev1.PersistentVolumeClaim{}, "persistent_volume_claim", "persistent_volume_claim_v1")
	add(core, corev1.Pod{}, "pod", "pod_v1")
	add(core, corev1.ReplicationController{}, "replication_controller", "replication_controller_v1")
	add(apps, appsv1.Deployment{}, "deployment", "deployment_v1")
	add(apps, appsv1.DaemonSet{}, "daemonset", "daemon_set_v1")
	add(apps, appsv1.StatefulSet{}, "stateful_set", "stateful_set_v1")
	add(batch, batchv1.Job{}, "job", "job_v1")
	add(batch, batchv1.CronJob{}, "cron_job_v1")
	add(rbac, rbacv1.Role{}, "role", "role_v1")
	add(rbac, rbacv1.RoleBinding{}, "role_binding", "role_binding_v1")
	add(rbac, rbacv1.ClusterRole{}, "cluster_role", "cluster_role_v1")
	add(rbac, rbacv1.ClusterRoleBinding{}, "cluster_role_binding", "cluster_role_binding_v1")
	add(networking, networkingv1.NetworkPolicy{}, "network_policy", "network_policy_v1")
	add(networking, networkingv1.Ingress{}, "ingress_v1")
	add(networking, networkingv1.IngressClass{}, "ingress_class", "ingress_class_v1")
	add(storage, storagev1.StorageClass{}, "storage_class", "storage_class_v1")
	add(storage, storagev1.CSIDriver{}, "csi_driver_v1")
	add(admission, admissionv1.MutatingWebhookConfiguration{}, "mutating_webhook_configuration", "mutating_webhook_configuration_v1")
	add(admission, admissionv1.ValidatingWebhookConfiguration{}, "validating_webhook_configuration", "validating_webhook_configuration_v1")
	add(autoscalingv1.SchemeGroupVersion, autoscalingv1.HorizontalPodAutoscaler{},
		"horizontal_pod_autoscaler", "horizontal_pod_autoscaler_v1")
	add(autoscalingv2.SchemeGroupVersion, autoscalingv2.HorizontalPodAutoscaler{}, "horizontal_pod_autoscaler_v2")
	add(discoveryv1.SchemeGroupVersion, discoveryv1.EndpointSlice{}, "endpoint_slice_v1")
	add(nodev1.SchemeGroupVersion, nodev1.RuntimeClass{}, "runtime_class_v1")
	add(policyv1.SchemeGroupVersion, policyv1.PodDisruptionBudget{}, "pod_disruption_budget_v1")
	add(schedulingv1.SchemeGroupVersion, schedulingv1.PriorityClass{}, "priority_class", "priority_class_v1")
	return all
}()

// Lookup finds a resource type that manages one whole object of a fixed kind.
func Lookup(resourceType string) (Type, bool) {
	t, ok := types[resourceType]
	return t, ok
}

// ResourceTypes returns the names that Lookup knows, sorted.
func ResourceTypes() []string { return slices.Sorted(maps.Keys(types)) }
