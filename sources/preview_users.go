package sources

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// readUsers reads what else in the cluster has a hold on an object that a resource writes directly: the pods that mount a
// claim, and the autoscaler of a workload whose replicas the commit deletes.
func (f *forecasts) readUsers(ctx context.Context) {
	for _, forecast := range f.ev.Preview.Forecasts {
		client := f.clients[forecast.Unit.Cluster]
		if client == nil || !forecast.Unit.WrittenDirectly() || forecast.After == nil || forecast.Deployed() == nil {
			continue
		}
		ref, deployed := forecast.Unit.SoleObject()
		if ref.Is("", "PersistentVolumeClaim") && (forecast.ChangedByCommit || forecast.Action != evidence.Update) {
			forecast.ClaimUsers = evidence.Fetch(podsMounting(ctx, client, ref))
			if forecast.WithoutCommit != nil {
				forecast.WithoutCommit.ClaimUsers = forecast.ClaimUsers
			}
		}
		for _, loss := range forecast.Lost {
			live, intended := forecast.Unit.Live[ref], loss.Intended.Body(ref)
			dropsReplicas := nested.Value(deployed.Body, "spec", "replicas") != nil && nested.Value(intended, "spec", "replicas") == nil
			if intended != nil && dropsReplicas && live != nil {
				// Whether an autoscaler is looked for depends on the manifest, so this reads what a later verification would.
				asIntended := &evidence.Unit{History: []*evidence.Manifest{{Objects: loss.Intended}}}
				live.Autoscaler = client.ReadLive(ctx, []*evidence.Unit{asIntended})[0][ref].Autoscaler
			}
		}
	}
}

func listPods(ctx context.Context, client *kube.Client, namespace string) ([]corev1.Pod, error) {
	resource, err := client.Resource("v1", "Pod")
	if err != nil {
		return nil, err
	}
	return kube.List[corev1.Pod](ctx, client, kube.Query{Resource: resource, Namespace: namespace})
}

func podsMounting(ctx context.Context, client *kube.Client, claim evidence.Ref) ([]corev1.Pod, error) {
	pods, err := listPods(ctx, client, claim.Namespace)
	isClaim := func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
	}
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !slices.ContainsFunc(pod.Spec.Volumes, isClaim) }), err
}
