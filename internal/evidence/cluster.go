package evidence

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/schema"
)

// Cluster is one Kubernetes cluster.
type Cluster struct {
	Name, Server, Version string
	// Minor is as the server spells it, which on EKS is with a plus.
	Minor string
	// Kubeconfig and Context are set where they are not the defaults, so that commands must name them.
	Kubeconfig, Context string
	Problem             *Problem
	// Mutators lists the admission webhooks and policies that may change what is written. Without
	// the right to list them it is not read, and has no problem.
	Mutators Fetched[[]Mutator]
	// Nodes is read for a node group, a changed toleration, or a DaemonSet with unready pods.
	Nodes Fetched[[]Node]
	// PoolTaints is what Karpenter would put on new Nodes. It is read for a changed toleration.
	PoolTaints Fetched[[]corev1.Taint]
}

// At reports whether endpoint is the cluster's API server.
func (c *Cluster) At(endpoint string) bool {
	return endpoint != "" && hostOf(endpoint) == hostOf(c.Server)
}

// eksHost matches the IPv4 and dual-stack endpoints of EKS clusters, in China too.
var eksHost = regexp.MustCompile(`\.(eks\.amazonaws\.com(\.cn)?|api\.aws|amazonwebservices\.com\.cn)\.?$`)

// OnEKS reports whether the cluster is reached at an EKS endpoint, not through a proxy.
func (c *Cluster) OnEKS() bool { return eksHost.MatchString(hostOf(c.Server)) }

func hostOf(endpoint string) string {
	if parsed, err := url.Parse(endpoint); err == nil && parsed.Host != "" {
		endpoint = parsed.Host
	}
	return strings.TrimSuffix(strings.ToLower(endpoint), ":443")
}

// Mutator is a mutating admission webhook or policy, and one set of resources that it sees.
type Mutator struct {
	Name              string
	Groups, Resources []string
}

// Node is a Node, reduced to what the checks ask.
type Node struct {
	Name, ProviderID, Version string
	Labels                    map[string]string
	Taints                    []corev1.Taint
	Ready                     bool
	// Changed is when its readiness last changed.
	Created, Changed time.Time
	// Images holds its largest images, each with every name that it has there.
	Images []corev1.ContainerImage
}

// DigestOf returns the digest in the name of an image, or "".
func DigestOf(image string) string {
	_, digest, _ := strings.Cut(image, "@")
	return digest
}

// DigestsOf returns every digest that the node knows an image by, or nil if it does not list the image.
func (n Node) DigestsOf(imageID string) []string {
	for _, image := range n.Images {
		var digests []string
		for _, name := range image.Names {
			if digest := DigestOf(name); digest != "" {
				digests = append(digests, digest)
			}
		}
		if slices.Contains(digests, DigestOf(imageID)) {
			return digests
		}
	}
	return nil
}

// LiveObject is an object as the cluster has it.
type LiveObject struct {
	// Body is nil when the object does not exist.
	Body    map[string]any
	Problem *Problem
	// Resource is the kind's plural name. It is empty when the cluster does not serve the kind.
	Resource string
	Schema   *schema.Node
	Custom   bool
	// ControllingResources is read, by field manager, for software that wrote the object without a known reason.
	ControllingResources map[string]ControllingResource
	// Autoscaler is read when the object's size is in question. Its value is nil when none targets it.
	Autoscaler Fetched[*Autoscaler]
	Workload   *Workload
	// Canary is read for a Deployment or DaemonSet where Flagger is installed. Its value is nil when none targets it.
	Canary Fetched[*Canary]
	// Dependents is read for a custom resource that may have pods behind it.
	Dependents Fetched[*Dependents]
	// Events are warnings about the object, oldest first. They are read when it lacks an address.
	Events Fetched[[]corev1.Event]
}

// Autoscaler is a HorizontalPodAutoscaler or a KEDA ScaledObject.
type Autoscaler struct {
	Name string
	// Min is the fewest replicas that it would leave its target with.
	Min int
}

// Workload is a Deployment, StatefulSet, DaemonSet or Job with what it owns.
type Workload struct {
	Problem *Problem
	// ReadAt is when the pods were asked for. They are known to have been up until then, and no later.
	ReadAt      time.Time
	Pods        []corev1.Pod
	ReplicaSets []appsv1.ReplicaSet
	Revisions   []appsv1.ControllerRevision
	// Events are warnings about the workload and its pods, oldest first. They are read when it is in trouble.
	Events Fetched[[]corev1.Event]
	// Uses lists the configuration that its containers read, and Config that data's metadata.
	Uses   []ConfigUse
	Config map[Ref]metav1.ObjectMeta
}

// StartedBeforeWrite returns when a pod's container read some configuration, if that may have
// been written since.
func (w *Workload) StartedBeforeWrite(pod *corev1.Pod, use ConfigUse) (started time.Time, ok bool) {
	config, exists := w.Config[use.Ref]
	if started = startedAt(pod, use.Container); started.IsZero() || !exists {
		return started, false
	}
	var written time.Time
	for _, entry := range config.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	// Times are in whole seconds. Within that of the last write, the order of writes to etcd decides.
	podVersion, podErr := strconv.ParseUint(pod.ResourceVersion, 10, 64)
	configVersion, configErr := strconv.ParseUint(config.ResourceVersion, 10, 64)
	if written.Equal(started) && podErr == nil && configErr == nil && podVersion < configVersion {
		started = started.Add(-time.Nanosecond)
	}
	return started, written.IsZero() || written.After(started)
}

// ConfigUse is one container's use of a ConfigMap or Secret.
type ConfigUse struct {
	Ref       Ref
	Container string
	// Keys is empty when the container takes them all, but for those that its own variables override.
	Keys, Overridden []string
	// Frozen means env or subPath, which never change in a running container.
	Frozen bool
}

// Takes reports whether the container sees a key.
func (u ConfigUse) Takes(key string) bool {
	return slices.Contains(u.Keys, key) || len(u.Keys) == 0 && !slices.Contains(u.Overridden, key)
}

// startedAt returns when a container last read its configuration, or the zero time. For an init
// container that has finished, that is when it ran.
func startedAt(pod *corev1.Pod, container string) time.Time {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		switch state := status.State; {
		case status.Name != container:
		case state.Running != nil:
			return state.Running.StartedAt.Time
		case state.Terminated != nil && state.Terminated.ExitCode == 0:
			return state.Terminated.StartedAt.Time
		}
	}
	return time.Time{}
}

// ProbeReportDelay covers the rounding of times to seconds, and the kubelet's report reaching the API server.
const ProbeReportDelay = 2 * time.Second

// TimeToProbe is the longest that it takes a probe to end a number of times.
func TimeToProbe(probe *corev1.Probe, times int32) time.Duration {
	seconds := times*max(probe.PeriodSeconds, probe.TimeoutSeconds) + probe.TimeoutSeconds
	return time.Duration(seconds)*time.Second + ProbeReportDelay
}

// TimeToKill is the longest that a probe which never succeeds takes to have its container killed. It is 0 for nil.
func TimeToKill(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	return time.Duration(probe.InitialDelaySeconds)*time.Second + TimeToProbe(probe, probe.FailureThreshold)
}
