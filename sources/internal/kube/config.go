package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
			err := nested.Convert(nested.Map(known[at].live.Body, "metadata"), &object.ObjectMeta)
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
		if w.ref.Kind == "Job" {
			return
		}
		workload.Uses, workload.Config = evidence.WorkloadConfigUses(w.ref.Namespace, w.live.Body), map[evidence.Ref]metav1.ObjectMeta{}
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
