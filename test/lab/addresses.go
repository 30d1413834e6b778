package lab

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
)

// GiveAddresses does a load balancer controller's work for the LoadBalancer Services and the
// Ingresses of a namespace.
func (k *Kube) GiveAddresses(namespace string) error {
	const status = `{"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}}`
	ctx := context.Background()
	for apiVersion, ref := range map[string]evidence.Ref{
		"v1":                   {Kind: "Service"},
		"networking.k8s.io/v1": {Group: "networking.k8s.io", Kind: "Ingress"},
	} {
		client, err := k.Objects(apiVersion, ref.Kind, namespace)
		if err != nil {
			return err
		}
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			if !evidence.LacksAddress(ref, item.Object) {
				continue
			}
			_, err := client.Patch(ctx, item.GetName(), types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
			if err != nil {
				return err
			}
		}
	}
	return nil
}
