package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
)

// readConfig finds the ConfigMaps and Secrets that the workloads use, and reads their metadata. known holds objects
// that have already been read, which are not requested again.
func (c *Client) readConfig(ctx context.Context, workloads, known []unitObject) {
	var metadata parallel.Memo[evidence.Ref, *metav1.PartialObjectMetadata]
	read := func(ref evidence.Ref) (*metav1.PartialObjectMetadata, error) {
		at := slices.IndexFunc(known, func(w unitObject) bool { return w.ref == ref })
		if at >= 0 {
			var object metav1.PartialObjectMetadata
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(nested.Map(known[at].live.Body, "metadata"), &object.ObjectMeta)
			return &object, err
		}
		query := Query{Resource: ConfigMaps, Namespace: ref.Namespace, MetadataOnly: true}
		if ref.Kind == Secrets.Kind {
			query.Resource = Secrets
		}
		return Get[metav1.PartialObjectMetadata](ctx, c, query, ref.Name)
	}
	parallel.Each(workloads, func(w unitObject) {
		workload := w.live.Workload
		var spec corev1.PodSpec
		if w.ref.Kind == "Job" || runtime.DefaultUnstructuredConverter.FromUnstructured(evidence.PodSpec(w.live.Body), &spec) != nil {
			return
		}
		workload.Uses, workload.Config = ConfigUses(w.ref.Namespace, &spec), map[evidence.Ref]metav1.ObjectMeta{}
		for _, use := range workload.Uses {
			object, err := metadata.Get(use.Ref, func() (*metav1.PartialObjectMetadata, error) { return read(use.Ref) })
			if object != nil {
				workload.Config[use.Ref] = object.ObjectMeta
			}
			if err != nil && workload.Problem == nil {
				workload.Problem = evidence.AsProblem(err)
			}
		}
	})
}

// volumeSource is a ConfigMap or a Secret that supplies the files of a volume.
type volumeSource struct {
	kind, name string
	items      []corev1.KeyToPath
}

func sourcesOf(volume corev1.Volume) []volumeSource {
	switch {
	case volume.ConfigMap != nil:
		return []volumeSource{{ConfigMaps.Kind, volume.ConfigMap.Name, volume.ConfigMap.Items}}
	case volume.Secret != nil:
		return []volumeSource{{Secrets.Kind, volume.Secret.SecretName, volume.Secret.Items}}
	case volume.Projected == nil:
		return nil
	}
	var sources []volumeSource
	for _, projected := range volume.Projected.Sources {
		if projected.ConfigMap != nil {
			sources = append(sources, volumeSource{ConfigMaps.Kind, projected.ConfigMap.Name, projected.ConfigMap.Items})
		}
		if projected.Secret != nil {
			sources = append(sources, volumeSource{Secrets.Kind, projected.Secret.Name, projected.Secret.Items})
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

// ConfigUses lists each use that a pod's containers make of a ConfigMap or a Secret. A use is frozen if a running
// container does not see later changes, which is the case for environment variables and subPath mounts.
func ConfigUses(namespace string, spec *corev1.PodSpec) []evidence.ConfigUse {
	var uses []evidence.ConfigUse
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		use := func(kind, name string, frozen bool, keys ...string) {
			if name != "" {
				ref := evidence.Ref{Kind: kind, Namespace: namespace, Name: name}
				uses = append(uses, evidence.ConfigUse{Ref: ref, Container: container.Name, Keys: keys, FixedAtStart: frozen})
			}
		}
		for _, from := range container.EnvFrom {
			first := len(uses)
			if from.ConfigMapRef != nil {
				use(ConfigMaps.Kind, from.ConfigMapRef.Name, true)
			}
			if from.SecretRef != nil {
				use(Secrets.Kind, from.SecretRef.Name, true)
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
				use(ConfigMaps.Kind, from.ConfigMapKeyRef.Name, true, from.ConfigMapKeyRef.Key)
			} else if from != nil && from.SecretKeyRef != nil {
				use(Secrets.Kind, from.SecretKeyRef.Name, true, from.SecretKeyRef.Key)
			}
		}
		for _, mount := range container.VolumeMounts {
			at := slices.IndexFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
			if at < 0 {
				continue
			}
			for _, s := range sourcesOf(spec.Volumes[at]) {
				if keys, used := s.keysAt(mount.SubPath); used {
					use(s.kind, s.name, mount.SubPath != "", keys...)
				}
			}
		}
	}
	return uses
}
