package apiserver

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

func podTemplate(template *corev1.PodTemplateSpec, f field) {
	labelsAndAnnotations(&template.ObjectMeta, f.at("metadata"))
}

func podSpec(spec *corev1.PodSpec, f field) {
	f.at("containers").must(len(spec.Containers) > 0, "is required")
	f.at("nodeSelector").labels(spec.NodeSelector)
	f.at("serviceAccountName").spelled(spec.ServiceAccountName, dnsName)
	f.at("priorityClassName").spelled(spec.PriorityClassName, dnsName)
	f.at("hostname").spelled(spec.Hostname, dnsLabel)
	f.at("subdomain").spelled(spec.Subdomain, dnsLabel)
	if spec.RuntimeClassName != nil {
		f.at("runtimeClassName").named(*spec.RuntimeClassName, dnsName)
	}
	hasNameserver := spec.DNSConfig != nil && len(spec.DNSConfig.Nameservers) > 0
	f.at("dnsConfig").must(spec.DNSPolicy != corev1.DNSNone || hasNameserver, "needs a nameserver when dnsPolicy is None")
	f.at("shareProcessNamespace").must(!spec.HostPID || !ptr.Deref(spec.ShareProcessNamespace, false), "cannot be true with hostPID")
	usesHost := spec.HostNetwork || spec.HostPID || spec.HostIPC
	f.at("hostUsers").must(!usesHost || ptr.Deref(spec.HostUsers, true), "cannot be false with hostNetwork, hostPID or hostIPC")
	unique(f.at("volumes"), spec.Volumes, "name", func(v corev1.Volume) string { return v.Name })
	unique(f.at("topologySpreadConstraints"), spec.TopologySpreadConstraints, "topologyKey", func(c corev1.TopologySpreadConstraint) string {
		return c.TopologyKey + " " + string(c.WhenUnsatisfiable)
	})

	volumes, names := volumeNames(spec, f), map[string]bool{}
	check := func(c corev1.Container, f field) {
		f.at("name").must(!names[c.Name], "is the name of another container")
		names[c.Name] = true
		for i, mount := range c.VolumeMounts {
			f.at("volumeMounts").item(i).at("name").must(volumes[mount.Name], "must be the name of one of the pod's volumes")
		}
		for i, port := range c.Ports {
			isSame := port.HostPort == 0 || port.HostPort == port.ContainerPort
			f.at("ports").item(i).at("hostPort").must(!spec.HostNetwork || isSame, "must equal containerPort with hostNetwork")
		}
	}
	for i, c := range spec.Containers {
		check(c, f.at("containers").item(i))
	}
	for i, c := range spec.InitContainers {
		f := f.at("initContainers").item(i)
		check(c, f)
		isPlain := c.LivenessProbe == nil && c.ReadinessProbe == nil && c.StartupProbe == nil && c.Lifecycle == nil
		f.must(isPlain || c.RestartPolicy != nil, "may have probes and lifecycle hooks only with restartPolicy Always")
	}
}

// volumeNames returns the volumes that a pod's containers may mount. A StatefulSet adds one for each claim template.
func volumeNames(spec *corev1.PodSpec, f field) map[string]bool {
	names := map[string]bool{}
	for _, v := range spec.Volumes {
		names[v.Name] = true
	}
	if set, ok := f.object.(*appsv1.StatefulSet); ok {
		for _, template := range set.Spec.VolumeClaimTemplates {
			names[template.Name] = true
		}
	}
	return names
}

func container(c *corev1.Container, f field) {
	f.at("name").named(c.Name, dnsLabel)
	f.at("image").required(c.Image)
	if _, err := reference.ParseNormalizedNamed(c.Image); err != nil && c.Image != "" {
		f.badImages = append(f.badImages, f.at("image").path)
	}
	unique(f.at("ports"), c.Ports, "name", func(p corev1.ContainerPort) string { return p.Name })
	unique(f.at("volumeMounts"), c.VolumeMounts, "mountPath", func(m corev1.VolumeMount) string { return m.MountPath })
	f.at("livenessProbe", "successThreshold").must(c.LivenessProbe == nil || c.LivenessProbe.SuccessThreshold <= 1, "must be 1")
	f.at("startupProbe", "successThreshold").must(c.StartupProbe == nil || c.StartupProbe.SuccessThreshold <= 1, "must be 1")
	isPrivileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	for i, mount := range c.VolumeMounts {
		isBidirectional := ptr.Deref(mount.MountPropagation, "") == corev1.MountPropagationBidirectional
		f.at("volumeMounts").item(i).at("mountPropagation").
			must(!isBidirectional || isPrivileged, "can be Bidirectional only in a privileged container")
	}
}

func containerPort(port *corev1.ContainerPort, f field) {
	f.at("name").spelled(port.Name, portName)
	f.at("containerPort").portNumber(port.ContainerPort)
	f.at("hostPort").between(port.HostPort, 0, math.MaxUint16)
}

func envVar(v *corev1.EnvVar, f field) {
	f.at("name").named(v.Name, format{validation.IsRelaxedEnvVarName, "must be printable ASCII without ="})
	f.must(v.Value == "" || v.ValueFrom == nil, "may have only one of value and valueFrom")
}

func envSource(source *corev1.EnvVarSource, f field) { f.exactlyOne(*source, "source") }

func envFrom(source *corev1.EnvFromSource, f field) {
	f.exactlyOne(*source, "source")
	if source.ConfigMapRef != nil {
		f.at("configMapRef", "name").named(source.ConfigMapRef.Name, dnsName)
	}
	if source.SecretRef != nil {
		f.at("secretRef", "name").named(source.SecretRef.Name, dnsName)
	}
}

var downwardFields = []string{
	"metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations", "spec.nodeName", "spec.host",
	"spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
}

func fieldSelector(selector *corev1.ObjectFieldSelector, f field) {
	name, _, _ := strings.Cut(selector.FieldPath, "[")
	f.at("fieldPath").must(slices.Contains(downwardFields, name), "must be a field that the downward API offers")
}

func configMapKey(selector *corev1.ConfigMapKeySelector, f field) {
	f.at("name").named(selector.Name, dnsName)
	f.at("key").named(selector.Key, dataKey)
}

func secretKey(selector *corev1.SecretKeySelector, f field) {
	f.at("name").named(selector.Name, dnsName)
	f.at("key").named(selector.Key, dataKey)
}

func keyToPath(item *corev1.KeyToPath, f field) {
	f.at("key").required(item.Key)
	f.at("path").required(item.Path)
	f.at("path").relativePath(item.Path)
	f.at("mode").fileMode(item.Mode)
}

func (f field) fileMode(mode *int32) {
	f.must(mode == nil || 0 <= *mode && *mode <= 0o777, "must be at most 0777 in octal, which is 511")
}

func volume(v *corev1.Volume, f field) {
	f.at("name").named(v.Name, dnsLabel)
	f.atMostOne(v.VolumeSource, "source")
	switch {
	case v.Secret != nil:
		f.at("secret", "secretName").required(v.Secret.SecretName)
		f.at("secret", "defaultMode").fileMode(v.Secret.DefaultMode)
	case v.ConfigMap != nil:
		f.at("configMap", "name").required(v.ConfigMap.Name)
		f.at("configMap", "defaultMode").fileMode(v.ConfigMap.DefaultMode)
	case v.PersistentVolumeClaim != nil:
		f.at("persistentVolumeClaim", "claimName").required(v.PersistentVolumeClaim.ClaimName)
	case v.HostPath != nil:
		f.at("hostPath", "path").required(v.HostPath.Path)
	}
}

func volumeMount(mount *corev1.VolumeMount, f field) {
	f.at("mountPath").required(mount.MountPath)
	f.at("subPath").relativePath(mount.SubPath)
	f.must(mount.SubPath == "" || mount.SubPathExpr == "", "may have only one of subPath and subPathExpr")
}

func resources(r *corev1.ResourceRequirements, f field) {
	check := func(amounts corev1.ResourceList, f field) {
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			isStandard := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
				strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
			f.at(string(name)).must(isStandard || strings.Contains(string(name), "/"), "is not a resource that a container can have")
			f.at(string(name)).must(new(amounts[name]).Sign() >= 0, "must not be negative")
		}
	}
	check(r.Limits, f.at("limits"))
	check(r.Requests, f.at("requests"))
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		limit, hasLimit := r.Limits[name]
		f.at("requests", string(name)).must(!hasLimit || limit.Cmp(r.Requests[name]) >= 0, "must not be more than the limit")
	}
}

func probe(p *corev1.Probe, f field) {
	f.exactlyOne(p.ProbeHandler, "handler")
	notNegative(f.at("initialDelaySeconds"), &p.InitialDelaySeconds)
	notNegative(f.at("timeoutSeconds"), &p.TimeoutSeconds)
	notNegative(f.at("periodSeconds"), &p.PeriodSeconds)
	notNegative(f.at("successThreshold"), &p.SuccessThreshold)
	notNegative(f.at("failureThreshold"), &p.FailureThreshold)
	f.at("exec", "command").must(p.Exec == nil || len(p.Exec.Command) > 0, "is required")
	if p.GRPC != nil {
		f.at("grpc", "port").portNumber(p.GRPC.Port)
	}
}

func lifecycleHandler(handler *corev1.LifecycleHandler, f field) {
	f.exactlyOne(*handler, "handler")
	f.at("exec", "command").must(handler.Exec == nil || len(handler.Exec.Command) > 0, "is required")
}

func httpGet(action *corev1.HTTPGetAction, f field) { f.at("port").port(action.Port) }

func tcpSocket(action *corev1.TCPSocketAction, f field) { f.at("port").port(action.Port) }

func (f field) userOrGroup(id *int64) {
	f.must(id == nil || 0 <= *id && *id <= math.MaxInt32, "must be between 0 and 2147483647")
}

func securityContext(c *corev1.SecurityContext, f field) {
	f.at("runAsUser").userOrGroup(c.RunAsUser)
	f.at("runAsGroup").userOrGroup(c.RunAsGroup)
	escalates := ptr.Deref(c.Privileged, false) || c.Capabilities != nil && slices.Contains(c.Capabilities.Add, "CAP_SYS_ADMIN")
	f.at("allowPrivilegeEscalation").
		must(!escalates || ptr.Deref(c.AllowPrivilegeEscalation, true), "cannot be false with privileged or CAP_SYS_ADMIN")
}

func podSecurityContext(c *corev1.PodSecurityContext, f field) {
	f.at("runAsUser").userOrGroup(c.RunAsUser)
	f.at("runAsGroup").userOrGroup(c.RunAsGroup)
	f.at("fsGroup").userOrGroup(c.FSGroup)
}

func seccompProfile(profile *corev1.SeccompProfile, f field) {
	f.at("type").required(string(profile.Type))
	isLocal := profile.Type == corev1.SeccompProfileTypeLocalhost
	f.at("localhostProfile").must(isLocal == (profile.LocalhostProfile != nil), "must be set if the type is Localhost, and only then")
}

func hostAlias(alias *corev1.HostAlias, f field) {
	f.at("ip").must(netutils.ParseIPSloppy(alias.IP) != nil, "must be an IP address")
}
