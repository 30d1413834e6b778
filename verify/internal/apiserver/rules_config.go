package apiserver

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"
)

// dataKeys checks the keys of a ConfigMap's or a Secret's data, and returns the size of the values.
func dataKeys[T string | []byte](f field, data map[string]T) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		f.at(key).spelled(key, dataKey)
		size += len(data[key])
	}
	return size
}

func configMap(c *corev1.ConfigMap, f field) {
	size := dataKeys(f.at("data"), c.Data) + dataKeys(f.at("binaryData"), c.BinaryData)
	f.at("data").must(size <= corev1.MaxSecretSize, "must have at most 1 MiB")
}

// keysOfSecretType lists the keys that a Secret of each type must have.
var keysOfSecretType = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
}

func secret(s *corev1.Secret, f field) {
	size := max(dataKeys(f.at("data"), s.Data), dataKeys(f.at("stringData"), s.StringData))
	f.at("data").must(size <= corev1.MaxSecretSize, "must have at most 1 MiB")
	for _, key := range keysOfSecretType[s.Type] {
		_, inData := s.Data[key]
		_, inStringData := s.StringData[key]
		f.at("data", key).must(inData || inStringData, "is required in a Secret of this type")
	}
}

func claim(c *corev1.PersistentVolumeClaim, f field) {
	if old, exists := f.old.(*corev1.PersistentVolumeClaim); exists {
		f.at("spec", "volumeName").must(c.Spec.VolumeName != "" || old.Spec.VolumeName == "", "cannot be removed from a bound claim")
	}
}

func claimSpec(spec *corev1.PersistentVolumeClaimSpec, f field) {
	f.at("accessModes").must(len(spec.AccessModes) > 0, "is required")
	f.at("resources", "requests", "storage").must(spec.Resources.Requests.Storage().Sign() > 0, "must be more than zero")
	f.at("storageClassName").spelled(ptr.Deref(spec.StorageClassName, ""), dnsName)
}

func policyRule(rule *rbacv1.PolicyRule, f field) {
	f.at("verbs").must(len(rule.Verbs) > 0, "is required")
	if len(rule.NonResourceURLs) == 0 {
		f.at("apiGroups").must(len(rule.APIGroups) > 0, "is required")
		f.at("resources").must(len(rule.Resources) > 0, "is required")
		return
	}
	_, isNamespaced := f.object.(*rbacv1.Role)
	f.at("nonResourceURLs").must(!isNamespaced, "is allowed only in a ClusterRole")
	f.at("nonResourceURLs").must(len(rule.APIGroups)+len(rule.Resources) == 0, "cannot be in one rule with resources")
}

func subject(s *rbacv1.Subject, f field) {
	f.at("name").required(s.Name)
	if s.Kind == rbacv1.ServiceAccountKind {
		f.at("name").spelled(s.Name, dnsName)
	}
}

func clusterRoleBinding(binding *rbacv1.ClusterRoleBinding, f field) {
	f.at("roleRef", "name").required(binding.RoleRef.Name)
	f.at("roleRef", "kind").must(binding.RoleRef.Kind == "ClusterRole", "must be ClusterRole")
	for i, s := range binding.Subjects {
		f.at("subjects").item(i).at("namespace").must(s.Kind != rbacv1.ServiceAccountKind || s.Namespace != "", "is required")
	}
}

func mutatingWebhook(webhook *admissionv1.MutatingWebhook, f field) {
	f.at("timeoutSeconds").between(ptr.Deref(webhook.TimeoutSeconds, 10), 1, 30)
}

func validatingWebhook(webhook *admissionv1.ValidatingWebhook, f field) {
	f.at("timeoutSeconds").between(ptr.Deref(webhook.TimeoutSeconds, 10), 1, 30)
}
