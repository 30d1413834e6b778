package writers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Job is what a piece of software is documented to write on other people's objects.
type Job struct {
	managers *regexp.Regexp
	// kinds is empty for every kind.
	kinds []string

	// adds is where it adds fields, and sets where it also changes declared ones.
	adds, sets pathSet
	// replaces is what it writes whole, dropping whatever else was there.
	replaces pathSet
	// preserves is an atomic value that it adds to and otherwise leaves as it was. It becomes the
	// owner of all of it, and so of any edit that someone made before.
	preserves pathSet
	// domains are those of the labels and annotations that it adds to the object.
	domains []string

	// NeedsControllingResource means that it does the job only while a resource of its own names the object.
	NeedsControllingResource bool
}

var (
	anything  = paths("*")
	ownLabels = paths("metadata.labels.*", "metadata.annotations.*")
	caBundles = paths(
		"webhooks.*.clientConfig.caBundle", "spec.conversion.webhook.clientConfig.caBundle", "spec.caBundle",
	)
	failurePolicies = paths("webhooks.*.failurePolicy")
	secrets         = []string{"Secret"}
	services        = []string{"Service"}
)

// jobs lists what the cluster cannot show. Software that writes the object's status, or has a
// resource that names the object, needs no entry. docs/checks.md lists these.
var jobs = []Job{
	// Kubernetes and its distributions.
	{
		managers: anyOf(
			`kube-controller-manager`, `kube-scheduler`, `kube-apiserver`, `kubelet`, `k3s.*`, `rke2.*`, `csi-.*`,
			`clusterrole-aggregation-controller`, `(aws-)?cloud-controller-manager`,
			`service-ca-operator`, `openshift-controller-manager`, `openshift\.io/.*`,
		),
		adds: anything, sets: caBundles,
	},
	{
		managers: anyOf(`admissionsenforcer`), // AKS
		adds:     anything, preserves: paths("webhooks.*.namespaceSelector"),
	},
	{managers: anyOf(`glbc`), domains: []string{"cloud.google.com", "ingress.kubernetes.io", "networking.gke.io"}},
	{managers: anyOf(`rancher`, `agent`), domains: []string{"cattle.io"}},

	// Autoscalers.
	{managers: anyOf(`keda.*`), adds: anything, sets: caBundles},
	{managers: anyOf(`cluster-proportional-autoscaler`), sets: paths("spec.replicas")},
	{managers: anyOf(`pod_nanny`), sets: paths("spec.template.spec.containers.*.resources")},

	// Certificates and secrets.
	{managers: anyOf(`cainjector`, `cert-manager.*`), sets: caBundles},
	{
		managers: anyOf(`cert-manager-certificates-.*`), kinds: secrets,
		adds: ownLabels, sets: paths("data"),
	},
	{
		managers: anyOf(`cert-manager-challenges`), kinds: []string{"Ingress"},
		adds: paths("spec.rules"), preserves: paths("spec.rules"),
	},
	{managers: anyOf(`pilot-discovery`, `kube-webhook-certgen`), sets: slices.Concat(caBundles, failurePolicies)},
	{
		managers: anyOf(`externalsecrets\.external-secrets\.io/.*`), kinds: secrets,
		adds: ownLabels, sets: paths("data"),
	},
	{
		managers: anyOf(`external-secrets`),
		kinds:    []string{"ValidatingWebhookConfiguration", "CustomResourceDefinition"},
		sets:     paths("webhooks.*.clientConfig", "spec.conversion.webhook.clientConfig"),
	},
	{
		managers: anyOf(`Reloader`),
		adds:     paths("spec.template.metadata.annotations", "spec.template.spec.containers.*.env", "spec.restartAt"),
		domains:  []string{"reloader.stakater.com"},
	},

	// Progressive delivery.
	{
		managers: anyOf(`flagger`), kinds: []string{"Deployment", "DaemonSet"}, NeedsControllingResource: true,
		sets:      paths("spec.replicas", `spec.template.spec.nodeSelector["flagger.app/scale-to-zero"]`),
		preserves: paths("spec.template.spec.nodeSelector"),
	},
	{
		managers: anyOf(`flagger`), kinds: services, NeedsControllingResource: true,
		replaces: paths("spec.selector", "spec.ports"), domains: []string{"toolkit.fluxcd.io"},
	},
	{
		managers: anyOf(`rollouts-controller`), kinds: services, domains: []string{"argo-rollouts.argoproj.io"},
		sets: paths("spec.selector.rollouts-pod-template-hash"), preserves: paths("spec.selector"),
	},
	{
		managers: anyOf(`rollouts-controller`), kinds: []string{"Deployment"}, NeedsControllingResource: true,
		sets: paths("spec.replicas"),
	},

	// Argo CD's server keeps its signing key and passwords in a Secret.
	{managers: anyOf(`argocd-server`), kinds: secrets, adds: paths("data")},
	{managers: anyOf(`argocd.*`), kinds: []string{"Application"}, domains: []string{"argoproj.io"}},
	{managers: anyOf(`argocd-application-controller`), kinds: []string{"Application"}, replaces: paths("operation")},
}

// JobsOf returns a manager's jobs on an object.
func JobsOf(manager string, ref evidence.Ref) []Job {
	var found []Job
	for _, job := range jobs {
		if (len(job.kinds) == 0 || slices.Contains(job.kinds, ref.Kind)) && job.managers.MatchString(manager) {
			found = append(found, job)
		}
	}
	return found
}

// Adds reports whether it is the job to add a field.
func (j Job) Adds(path fieldpath.Path) bool {
	return j.Sets(path) || j.adds.covers(path) || ownLabels.covers(path) && j.hasKey(path.Last().Name)
}

// Sets reports whether it is the job to change a declared field.
func (j Job) Sets(path fieldpath.Path) bool { return j.sets.covers(path) || j.Replaces(path) }

// Replaces reports whether the job rewrites all of what holds a field.
func (j Job) Replaces(path fieldpath.Path) bool { return j.replaces.covers(path) }

// Preserves reports whether a field is one that the job takes over without changing it.
func (j Job) Preserves(path fieldpath.Path) bool { return j.preserves.covers(path) }

// SetsExactly reports whether the job is to set this very field, and not just something around it.
func (j Job) SetsExactly(path fieldpath.Path) bool {
	return slices.ContainsFunc(j.sets, func(set fieldpath.Path) bool {
		return len(set) == len(path) && set.Covers(path)
	})
}

func (j Job) hasKey(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(j.domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
}

type pathSet []fieldpath.Path

func paths(texts ...string) pathSet {
	set := make(pathSet, len(texts))
	for i, text := range texts {
		set[i] = fieldpath.MustParse(text)
	}
	return set
}

func (s pathSet) covers(path fieldpath.Path) bool {
	return slices.ContainsFunc(s, func(each fieldpath.Path) bool { return each.Covers(path) })
}
