package kube

import (
	"context"
	"slices"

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
		workload.Uses, workload.Config = evidence.ConfigUses(w.ref.Namespace, &spec), map[evidence.Ref]metav1.ObjectMeta{}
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
