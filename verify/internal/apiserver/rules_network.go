package apiserver

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

func service(s *corev1.Service, f field) {
	spec := s.Spec
	f = f.at("spec")
	isHeadless, isName := spec.ClusterIP == corev1.ClusterIPNone, spec.Type == corev1.ServiceTypeExternalName
	f.at("ports").must(len(spec.Ports) > 0 || isHeadless || isName, "is required")
	for i, port := range spec.Ports {
		f.at("ports").item(i).at("name").must(port.Name != "" || len(spec.Ports) == 1, "is required when there are several ports")
	}
	unique(f.at("ports"), spec.Ports, "name", func(p corev1.ServicePort) string { return p.Name })
	unique(f.at("ports"), spec.Ports, "port", func(p corev1.ServicePort) string {
		return fmt.Sprint(p.Port, cmp.Or(p.Protocol, corev1.ProtocolTCP))
	})
	f.at("selector").labels(spec.Selector)
	f.at("clusterIP").must(spec.ClusterIP == "" || isHeadless || netutils.ParseIPSloppy(spec.ClusterIP) != nil,
		"must be an IP address or None")
	f.at("clusterIP").must(!isHeadless || !hasNodePorts(spec), "cannot be None in a NodePort or LoadBalancer Service")
	if isName {
		f.at("externalName").named(strings.TrimSuffix(spec.ExternalName, "."), dnsName)
	}
	for i, address := range spec.ExternalIPs {
		f.at("externalIPs").item(i).must(netutils.ParseIPSloppy(address) != nil, "must be an IP address")
	}
	for i, block := range spec.LoadBalancerSourceRanges {
		f.at("loadBalancerSourceRanges").item(i).addressRange(strings.TrimSpace(block))
	}
	var old corev1.ServiceSpec
	if oldService, exists := f.old.(*corev1.Service); exists {
		old = oldService.Spec
	}
	fitsServiceType(spec, old, f)
	// A Service with neither an address nor a selector may name any family.
	if !isName && (!isHeadless || len(spec.Selector) > 0) {
		fitsIPFamilies(spec, old, f)
	}
}

// fitsIPFamilies checks a Service's choice between IPv4 and IPv6. old is empty for a new Service.
func fitsIPFamilies(spec, old corev1.ServiceSpec, f field) {
	policy := ptr.Deref(spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	// The server drops the second family from a dual-stack Service that is made single-stack.
	fitsPolicy := policy != corev1.IPFamilyPolicySingleStack || len(spec.IPFamilies) < 2 || len(old.IPFamilies) == 2
	f.at("ipFamilyPolicy").must(fitsPolicy, "must be dual-stack for two families")
	if len(spec.IPFamilies) > 0 && len(old.IPFamilies) > 0 && spec.ClusterIP != corev1.ClusterIPNone &&
		spec.IPFamilies[0] != old.IPFamilies[0] {
		f.at("ipFamilies").item(0).must(false, "cannot change, since it is the family of the cluster IP")
		return
	}
	if len(f.serviceRanges) == 0 {
		return
	}
	f.at("ipFamilyPolicy").must(policy != corev1.IPFamilyPolicyRequireDualStack || len(f.serviceRanges) > 1, "needs a dual-stack cluster")
	for i, family := range spec.IPFamilies {
		hasFamily := func(addresses string) bool {
			return netutils.IsIPv6CIDRString(addresses) == (family == corev1.IPv6Protocol)
		}
		f.at("ipFamilies").item(i).must(slices.ContainsFunc(f.serviceRanges, hasFamily), "must be a family that the cluster has")
	}
}

func hasNodePorts(spec corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

// fitsServiceType checks the fields that only some types of Service may have. When the type changes, the server clears those
// that the update leaves as they were. old is empty for a new Service.
func fitsServiceType(spec, old corev1.ServiceSpec, f field) {
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		const rule = "is allowed only with the type LoadBalancer"
		f.at("loadBalancerSourceRanges").must(len(spec.LoadBalancerSourceRanges) == 0, rule)
		f.at("loadBalancerClass").must(spec.LoadBalancerClass == nil || ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass), rule)
		allocates := spec.AllocateLoadBalancerNodePorts
		f.at("allocateLoadBalancerNodePorts").must(allocates == nil || ptr.Equal(allocates, old.AllocateLoadBalancerNodePorts), rule)
	}
	if hasNodePorts(spec) {
		return
	}
	const rule = "is allowed only with the types NodePort and LoadBalancer"
	policy := spec.ExternalTrafficPolicy
	f.at("externalTrafficPolicy").must(policy == "" || policy == old.ExternalTrafficPolicy || len(spec.ExternalIPs) > 0, rule)
	for i, port := range spec.Ports {
		isOld := slices.ContainsFunc(old.Ports, func(other corev1.ServicePort) bool { return other.NodePort == port.NodePort })
		f.at("ports").item(i).at("nodePort").must(port.NodePort == 0 || isOld || spec.Type == corev1.ServiceTypeExternalName, rule)
	}
}

func servicePort(port *corev1.ServicePort, f field) {
	f.at("name").spelled(port.Name, dnsLabel)
	f.at("port").portNumber(port.Port)
	f.at("nodePort").between(port.NodePort, 0, math.MaxUint16)
	if port.TargetPort != intstr.FromInt32(0) && port.TargetPort != intstr.FromString("") {
		f.at("targetPort").port(port.TargetPort)
	}
	if port.AppProtocol != nil {
		f.at("appProtocol").named(*port.AppProtocol, labelKey)
	}
}

func (f field) addressRange(text string) {
	_, _, err := netutils.ParseCIDRSloppy(text)
	f.must(err == nil, "must be a range of addresses, such as 10.0.0.0/8")
}

func ingress(i *networkingv1.Ingress, f field) {
	f = f.at("spec")
	f.must(len(i.Spec.Rules) > 0 || i.Spec.DefaultBackend != nil, "needs rules or a defaultBackend")
	if class := i.Spec.IngressClassName; class != nil {
		f.at("ingressClassName").named(*class, dnsName)
		annotated, isAnnotated := i.Annotations["kubernetes.io/ingress.class"]
		f.at("ingressClassName").must(!isAnnotated || annotated == *class || f.old != nil,
			"must equal the annotation kubernetes.io/ingress.class")
	}
	for index, tls := range i.Spec.TLS {
		f := f.at("tls").item(index)
		f.at("secretName").spelled(tls.SecretName, dnsName)
		for at, host := range tls.Hosts {
			f.at("hosts").item(at).named(host, wildcardName)
		}
	}
}

func ingressRule(rule *networkingv1.IngressRule, f field) {
	f.at("host").spelled(rule.Host, wildcardName)
	f.at("host").must(netutils.ParseIPSloppy(rule.Host) == nil, "must be a DNS name, and not an IP address")
	f.at("http", "paths").must(rule.HTTP == nil || len(rule.HTTP.Paths) > 0, "is required")
}

func ingressPath(p *networkingv1.HTTPIngressPath, f field) {
	pathType := ptr.Deref(p.PathType, "")
	f.at("pathType").required(string(pathType))
	mayBeEmpty := pathType != networkingv1.PathTypeExact && pathType != networkingv1.PathTypePrefix
	f.at("path").must(strings.HasPrefix(p.Path, "/") || p.Path == "" && mayBeEmpty, "must begin with /")
}

func ingressBackend(backend *networkingv1.IngressBackend, f field) {
	f.exactlyOne(*backend, "service or resource")
	if backend.Service == nil {
		return
	}
	f, port := f.at("service"), backend.Service.Port
	f.at("name").named(backend.Service.Name, dnsLabel)
	f.at("port").must((port.Name == "") != (port.Number == 0), "needs either a name or a number")
	f.at("port", "name").spelled(port.Name, portName)
	f.at("port", "number").between(port.Number, 0, math.MaxUint16)
}

func policyPeer(peer *networkingv1.NetworkPolicyPeer, f field) {
	hasSelector := peer.PodSelector != nil || peer.NamespaceSelector != nil
	f.must(hasSelector != (peer.IPBlock != nil), "needs either selectors or an ipBlock")
}

func ipBlock(block *networkingv1.IPBlock, f field) {
	f.at("cidr").addressRange(block.CIDR)
	for i, except := range block.Except {
		f.at("except").item(i).addressRange(except)
	}
}
