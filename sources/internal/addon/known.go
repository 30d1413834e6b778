// Package addon finds the Kubernetes objects of EKS add-ons.
//
// EKS publishes no manifest for an add-on, so there is nothing to render. Instead, this package takes the objects that
// have fields owned by EKS's field manager, and works out which add-on each belongs to. Start with Assign. Identify
// checks beforehand that a kube context leads to the right EKS cluster.
package addon

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

const defaultNamespace = "kube-system"

// addonFacts is what rollcall knows in advance about a well-known add-on.
type addonFacts struct {
	// namespace is where the add-on installs. Empty means kube-system.
	namespace string
	// workloads lists the workloads that the add-on always has, unless its configuration sets one of optOutKeys, which
	// can turn a workload off or rename it.
	workloads, optOutKeys []string
	// otherObjects lists objects of the add-on that may not be recognisable from their labels or from a workload's
	// references.
	otherObjects []string
}

// wellKnown holds the facts by the add-on's name. Objects are written as KIND/NAME.
var wellKnown = map[string]addonFacts{
	"kube-proxy": {workloads: []string{"DaemonSet/kube-proxy"}},
	"vpc-cni":    {workloads: []string{"DaemonSet/aws-node"}, otherObjects: []string{"ConfigMap/amazon-vpc-cni"}},
	"coredns":    {workloads: []string{"Deployment/coredns"}, otherObjects: []string{"Service/kube-dns"}},
	"eks-pod-identity-agent": {
		workloads: []string{"DaemonSet/eks-pod-identity-agent"}, optOutKeys: []string{"daemonsets", "nameOverride"},
	},
	"aws-ebs-csi-driver": {
		workloads:  []string{"Deployment/ebs-csi-controller", "DaemonSet/ebs-csi-node"},
		optOutKeys: []string{"nodeComponentOnly", "enableLinux"},
	},
	"aws-efs-csi-driver": {
		workloads: []string{"Deployment/efs-csi-controller", "DaemonSet/efs-csi-node"}, optOutKeys: []string{"create"},
	},
	"aws-mountpoint-s3-csi-driver": {workloads: []string{"DaemonSet/s3-csi-node"}},
	"snapshot-controller":          {workloads: []string{"Deployment/snapshot-controller"}},
	"metrics-server":               {workloads: []string{"Deployment/metrics-server"}},

	"adot":                            {namespace: "opentelemetry-operator-system"},
	"amazon-cloudwatch-observability": {namespace: "amazon-cloudwatch"},
	"aws-guardduty-agent":             {namespace: "amazon-guardduty"},
	"cert-manager":                    {namespace: "cert-manager"},
	"external-dns":                    {namespace: "external-dns"},
	"kube-state-metrics":              {namespace: "kube-state-metrics"},
	"prometheus-node-exporter":        {namespace: "prometheus-node-exporter"},
}

// Namespace returns the namespace of an add-on's objects.
func Namespace(addon *evidence.Addon) string {
	inAWS := cmp.Or(addon.AWS.Value, &evidence.AddonSpec{})
	return cmp.Or(addon.Terraform.Namespace, inAWS.Namespace, wellKnown[addon.Terraform.Name].namespace, defaultNamespace)
}

// requiredWorkloads returns the workloads without which an add-on is broken. It returns none if the add-on is gone or
// being changed, or if its configuration may have turned one off.
func requiredWorkloads(addon *evidence.Addon) []evidence.Ref {
	facts := wellKnown[addon.Terraform.Name]
	if addon.Gone() || addon.AWS.Value.IsChanging() || hasKey(addon.Terraform.Configuration, facts.optOutKeys) {
		return nil
	}
	var refs []evidence.Ref
	for _, workload := range facts.workloads {
		kind, name, _ := strings.Cut(workload, "/")
		refs = append(refs, evidence.Ref{Group: "apps", Kind: kind, Namespace: addon.Namespace, Name: name})
	}
	return refs
}

// hasKey reports whether the values have one of the keys, at any depth.
func hasKey(values map[string]any, keys []string) bool {
	for key, child := range values {
		if slices.Contains(keys, key) || hasKey(nested.Map(child), keys) {
			return true
		}
	}
	return false
}
