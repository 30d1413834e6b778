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

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
)

// Cluster is a Kubernetes cluster that rollcall connects to, with the cluster-wide facts that were read from it.
type Cluster struct {
	// Name is what messages call the cluster. Server is the address of its API server, and Version is the version that
	// the API server reports.
	Name, Server, Version string
	// Minor is the minor version exactly as the API server reports it. EKS adds a plus sign, as in "33+".
	Minor string
	// Kubeconfig and Context are set only if they differ from kubectl's defaults. The commands that rollcall suggests
	// must then pass them as flags.
	Kubeconfig, Context string
	// Problem says why rollcall could not connect to the cluster.
	Problem *Problem
	// Mutators lists the admission webhooks and policies that may change objects as they are written. If rollcall lacks
	// permission to list them, the field is left as "not read", with no Problem.
	Mutators Fetched[[]Mutator]
	// Nodes is read only when a check needs it: for a node group, a changed toleration, a DaemonSet with unready pods,
	// or a workload whose pods run different images.
	Nodes Fetched[[]Node]
	// PoolTaints holds the taints that Karpenter would put on new Nodes. It is read only when a toleration has changed.
	PoolTaints Fetched[[]corev1.Taint]
}

// HasEndpoint reports whether endpoint is the address of the cluster's API server.
func (c *Cluster) HasEndpoint(endpoint string) bool {
	return endpoint != "" && hostOf(endpoint) == hostOf(c.Server)
}

// eksHost matches the IPv4 and dual-stack endpoints of EKS clusters, including those in the China regions.
var eksHost = regexp.MustCompile(`\.(eks\.amazonaws\.com(\.cn)?|api\.aws|amazonwebservices\.com\.cn)\.?$`)

// OnEKS reports whether the cluster's address is an EKS endpoint. It is false for an EKS cluster behind a proxy.
func (c *Cluster) OnEKS() bool { return eksHost.MatchString(hostOf(c.Server)) }

// hostOf returns the host of a URL or of a bare address, in lower case and without the default port.
func hostOf(endpoint string) string {
	if parsed, err := url.Parse(endpoint); err == nil && parsed.Host != "" {
		endpoint = parsed.Host
	}
	return strings.TrimSuffix(strings.ToLower(endpoint), ":443")
}

// Mutator is a mutating admission webhook or policy, with one set of API groups and resources that it applies to.
type Mutator struct {
	Name              string
	Groups, Resources []string
}

// Node holds the parts of a Kubernetes Node that the checks use.
type Node struct {
	Name, ProviderID, Version string
	Labels                    map[string]string
	Taints                    []corev1.Taint
	Ready                     bool
	// Created is when the Node was created, and Changed is when its Ready condition last changed.
	Created, Changed time.Time
	// Images is the Node's status.images. The kubelet lists only the largest images, each with all of its names.
	Images []corev1.ContainerImage
}

// DigestOf returns the digest in an image reference such as app@sha256:…, or "" if the reference has none.
func DigestOf(image string) string {
	_, digest, _ := strings.Cut(image, "@")
	return digest
}

// DigestsOf returns all the digests that the Node lists for the image with the given ID, since one image can have
// several. It returns nil if the Node does not list the image.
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

// LiveObject is an object as the API server returned it, with the related facts that are needed to judge it.
type LiveObject struct {
	// Body is nil when the object does not exist.
	Body map[string]any
	// Problem says why the object could not be read.
	Problem *Problem
	// Resource is the kind's plural name. It is empty when the cluster does not serve the kind.
	Resource string
	// Schema describes the fields of the object's kind.
	Schema *schema.Node
	// Custom means that the object is a custom resource.
	Custom bool
	// ControllingResources is keyed by field manager. When software has written to the object for no reason that
	// rollcall knows, rollcall looks for a custom resource that tells it to, and records the result here.
	ControllingResources map[string]ControllingResource
	// Autoscaler is read only when an autoscaler could explain the object's number of replicas. Its value is nil when
	// no autoscaler targets the object.
	Autoscaler Fetched[*Autoscaler]
	// Workload holds the pods of a Deployment, StatefulSet, DaemonSet or Job. It is nil for other kinds.
	Workload *Workload
	// Canary is read for a Deployment or DaemonSet in a cluster that runs Flagger. Its value is nil when no Canary
	// targets the object.
	Canary Fetched[*Canary]
	// Dependents is read for a custom resource for which an operator may run pods.
	Dependents Fetched[*Dependents]
	// Events holds the Warning events about the object, oldest first. They are read only for an Ingress or a
	// LoadBalancer Service that has no address.
	Events Fetched[[]corev1.Event]
}

// Release returns NAMESPACE/NAME of the Helm release that has marked the object as its own, or "".
func (o *LiveObject) Release() string {
	annotations := nested.Map(o.Body, "metadata", "annotations")
	if name := nested.String(annotations, helmReleaseAnnotation); name != "" {
		return nested.String(annotations, "meta.helm.sh/release-namespace") + "/" + name
	}
	return ""
}

// Autoscaler is a HorizontalPodAutoscaler or a KEDA ScaledObject.
type Autoscaler struct {
	// Name includes the kind, as in "HorizontalPodAutoscaler web".
	Name string
	// Min is the lowest number of replicas that the autoscaler would scale its target to.
	Min int
}

// Workload holds the pods and revisions that a Deployment, StatefulSet, DaemonSet or Job owns.
type Workload struct {
	Problem *Problem
	// ReadAt is when rollcall requested the pods. A pod that is listed as running is known to have run until that time,
	// and no longer.
	ReadAt      time.Time
	Pods        []corev1.Pod
	ReplicaSets []appsv1.ReplicaSet
	Revisions   []appsv1.ControllerRevision
	// Events holds the Warning events about the workload and its pods, oldest first. They are read only when the
	// workload is unhealthy.
	Events Fetched[[]corev1.Event]
	// Uses lists the ConfigMaps and Secrets that the workload's containers read.
	Uses []ConfigUse
	// Config holds the metadata of those ConfigMaps and Secrets. One that does not exist has no entry.
	Config map[Ref]metav1.ObjectMeta
}

// StartedBeforeWrite reports whether a ConfigMap or Secret may have been written after a pod's container started, in
// which case the container may hold old data. It also returns the time at which the container started.
func (w *Workload) StartedBeforeWrite(pod *corev1.Pod, use ConfigUse) (started time.Time, ok bool) {
	config, exists := w.Config[use.Ref]
	started = startedAt(pod, use.Container)
	if started.IsZero() || !exists {
		return started, false
	}
	var written time.Time
	for _, entry := range config.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	// Timestamps have whole seconds only. If the container started in the same second as the last write, the resource
	// versions show which came first, because they follow the order of writes to etcd.
	podVersion, podErr := strconv.ParseUint(pod.ResourceVersion, 10, 64)
	configVersion, configErr := strconv.ParseUint(config.ResourceVersion, 10, 64)
	if written.Equal(started) && podErr == nil && configErr == nil && podVersion < configVersion {
		started = started.Add(-time.Nanosecond)
	}
	return started, written.IsZero() || written.After(started)
}

// startedAt returns when a container last started, which is when it read its ConfigMaps and Secrets. That includes an
// init container that has finished. It returns the zero time for a container that is waiting or has failed.
func startedAt(pod *corev1.Pod, container string) time.Time {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		state := status.State
		switch {
		case status.Name != container:
		case state.Running != nil:
			return state.Running.StartedAt.Time
		case state.Terminated != nil && state.Terminated.ExitCode == 0:
			return state.Terminated.StartedAt.Time
		}
	}
	return time.Time{}
}

// ProbeReportDelay is how much later than a probe its result may appear in the pod's status. It allows for timestamps
// being rounded to seconds, and for the kubelet's report to reach the API server.
const ProbeReportDelay = 2 * time.Second

// TimeToProbe returns the longest time that the kubelet may need to run a probe the given number of times, and to
// report the result.
func TimeToProbe(probe *corev1.Probe, times int32) time.Duration {
	seconds := times*max(probe.PeriodSeconds, probe.TimeoutSeconds) + probe.TimeoutSeconds
	return time.Duration(seconds)*time.Second + ProbeReportDelay
}

// TimeToKill returns the longest time from a container's start until the kubelet kills it, if the probe never succeeds.
// It returns 0 for a nil probe.
func TimeToKill(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	return time.Duration(probe.InitialDelaySeconds)*time.Second + TimeToProbe(probe, probe.FailureThreshold)
}
