package evidence

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/nested"
)

// ConfigUse is one container's use of a ConfigMap or Secret.
type ConfigUse struct {
	Ref       Ref
	Container string
	// Keys lists the keys that the container reads. It is empty when the container reads all of them, as with envFrom.
	// Overridden then lists the keys that are hidden by the container's own env entries.
	Keys, Overridden []string
	// FixedAtStart means that the data reaches the container through environment variables or a subPath mount. Kubernetes
	// never updates either in a running container.
	FixedAtStart bool
	// Optional means that the container starts even if the object does not exist.
	Optional bool
}

// ReadsKey reports whether the container reads the given key of the ConfigMap or Secret.
func (u ConfigUse) ReadsKey(key string) bool {
	return slices.Contains(u.Keys, key) || len(u.Keys) == 0 && !slices.Contains(u.Overridden, key)
}

// volumeSource is a ConfigMap or a Secret that supplies the files of a volume.
type volumeSource struct {
	kind, name string
	items      []corev1.KeyToPath
	optional   *bool
}

func sourcesOf(volume corev1.Volume) []volumeSource {
	switch {
	case volume.ConfigMap != nil:
		return []volumeSource{{"ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items, volume.ConfigMap.Optional}}
	case volume.Secret != nil:
		return []volumeSource{{"Secret", volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional}}
	case volume.Projected == nil:
		return nil
	}
	var sources []volumeSource
	for _, projected := range volume.Projected.Sources {
		if projected.ConfigMap != nil {
			sources = append(sources, volumeSource{"ConfigMap", projected.ConfigMap.Name, projected.ConfigMap.Items, projected.ConfigMap.Optional})
		}
		if projected.Secret != nil {
			sources = append(sources, volumeSource{"Secret", projected.Secret.Name, projected.Secret.Items, projected.Secret.Optional})
		}
	}
	return sources
}

// keysAt returns the keys of the ConfigMap or Secret that are visible in a mount with this subPath. If used is true and
// keys is empty, every key is visible.
func (s volumeSource) keysAt(subPath string) (keys []string, used bool) {
	if len(s.items) == 0 && subPath != "" {
		return []string{subPath}, true
	}
	for _, item := range s.items {
		if subPath == "" || item.Path == subPath || strings.HasPrefix(item.Path, subPath+"/") {
			keys = append(keys, item.Key)
		}
	}
	return keys, len(keys) > 0 || len(s.items) == 0
}

// WorkloadConfigUses is ConfigUses for the pod template of an object. It is empty if the object has no valid one.
func WorkloadConfigUses(namespace string, body map[string]any) []ConfigUse {
	var spec corev1.PodSpec
	if nested.Convert(PodSpec(body), &spec) != nil {
		return nil
	}
	return ConfigUses(namespace, &spec)
}

// ConfigUses lists each use that a pod's containers make of a ConfigMap or a Secret. A use is frozen if a running
// container does not see later changes, which is the case for environment variables and subPath mounts.
func ConfigUses(namespace string, spec *corev1.PodSpec) []ConfigUse {
	var uses []ConfigUse
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		use := func(kind, name string, optional *bool, frozen bool, keys ...string) {
			if name != "" {
				ref := Ref{Kind: kind, Namespace: namespace, Name: name}
				uses = append(uses, ConfigUse{
					Ref: ref, Container: container.Name, Keys: keys, FixedAtStart: frozen, Optional: optional != nil && *optional,
				})
			}
		}
		for _, from := range container.EnvFrom {
			first := len(uses)
			if from.ConfigMapRef != nil {
				use("ConfigMap", from.ConfigMapRef.Name, from.ConfigMapRef.Optional, true)
			}
			if from.SecretRef != nil {
				use("Secret", from.SecretRef.Name, from.SecretRef.Optional, true)
			}
			for _, variable := range container.Env {
				if key, ok := strings.CutPrefix(variable.Name, from.Prefix); ok && len(uses) > first {
					uses[first].Overridden = append(uses[first].Overridden, key)
				}
			}
		}
		for _, variable := range container.Env {
			from := variable.ValueFrom
			if from != nil && from.ConfigMapKeyRef != nil {
				use("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional, true, from.ConfigMapKeyRef.Key)
			} else if from != nil && from.SecretKeyRef != nil {
				use("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional, true, from.SecretKeyRef.Key)
			}
		}
		for _, mount := range container.VolumeMounts {
			at := slices.IndexFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
			if at < 0 {
				continue
			}
			for _, s := range sourcesOf(spec.Volumes[at]) {
				if keys, used := s.keysAt(mount.SubPath); used {
					use(s.kind, s.name, s.optional, mount.SubPath != "", keys...)
				}
			}
		}
	}
	return uses
}
