// Package addon finds the objects of EKS add-ons, for which EKS publishes no manifest.
package addon

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

const defaultNamespace = "kube-system"

// known is what we know of an add-on beforehand.
type addonFacts struct {
	// namespace is empty for the default.
	namespace string
	// workloads are those that it always has, unless its configuration has one of the switches.
	workloads, optOutKeys []string
	// others are its objects that neither their labels nor a workload need lead to.
	otherObjects []string
}

// Objects are written as KIND/NAME.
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

// Namespace returns where an add-on's objects are.
func Namespace(addon *evidence.Addon) string {
	inAWS := cmp.Or(addon.AWS.Value, &evidence.AddonSpec{})
	return cmp.Or(addon.Terraform.Namespace, inAWS.Namespace, wellKnown[addon.Terraform.Name].namespace, defaultNamespace)
}

// requiredWorkloads returns the workloads without which an add-on is broken.
func requiredWorkloads(addon *evidence.Addon) []evidence.Ref {
	facts := wellKnown[addon.Terraform.Name]
	if addon.Gone() || addon.AWS.Value.InFlux() || hasKey(addon.Terraform.Configuration, facts.optOutKeys) {
		return nil
	}
	var refs []evidence.Ref
	for _, workload := range facts.workloads {
		kind, name, _ := strings.Cut(workload, "/")
		refs = append(refs, evidence.Ref{Group: "apps", Kind: kind, Namespace: addon.Namespace, Name: name})
	}
	return refs
}

// hasKey reports whether some map in the values has one of the keys.
func hasKey(values map[string]any, keys []string) bool {
	for key, child := range values {
		if slices.Contains(keys, key) || hasKey(nested.Map(child), keys) {
			return true
		}
	}
	return false
}
