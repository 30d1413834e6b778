package writers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Job describes the fields that a well-known controller is documented to write on objects that it did not create. For
// example, cert-manager sets the caBundle of webhooks. A write that is part of a job is not drift.
type Job struct {
	// managers matches the names of the controller's field managers.
	managers *regexp.Regexp
	// kinds lists the kinds of object that the job applies to. If it is empty, the job applies to every kind.
	kinds []string

	// adds lists where the controller may add fields. sets lists where it may also change fields that the manifest
	// sets.
	adds, sets pathSet
	// replaces lists the fields that the controller overwrites as a whole, dropping whatever was in them.
	replaces pathSet
	// preserves lists the atomic maps and lists that the controller adds to, without changing the rest of them. The API
	// server then records it as the owner of the whole value, so it must not be blamed for someone's earlier edit.
	preserves pathSet
	// domains lists the domains of the labels and annotations that the controller adds to the object.
	domains []string

	// NeedsControllingResource means that the job applies only while one of the controller's custom resources refers to
	// the object.
	NeedsControllingResource bool
}

var (
	anything             = paths("*")
	labelsAndAnnotations = paths("metadata.labels.*", "metadata.annotations.*")
	caBundles            = paths(
		"webhooks.*.clientConfig.caBundle", "spec.conversion.webhook.clientConfig.caBundle", "spec.caBundle",
	)
	failurePolicies = paths("webhooks.*.failurePolicy")
	secrets         = []string{"Secret"}
	services        = []string{"Service"}
)

// jobs lists the controllers whose right to write cannot be seen in the cluster. A controller needs no entry if it
// writes the object's status, or has a custom resource that refers to the object. docs/checks.md has the same list for
// users.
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
		adds: labelsAndAnnotations, sets: paths("data"),
	},
	{
		managers: anyOf(`cert-manager-challenges`), kinds: []string{"Ingress"},
		adds: paths("spec.rules"), preserves: paths("spec.rules"),
	},
	{managers: anyOf(`pilot-discovery`, `kube-webhook-certgen`), sets: slices.Concat(caBundles, failurePolicies)},
	{
		managers: anyOf(`externalsecrets\.external-secrets\.io/.*`), kinds: secrets,
		adds: labelsAndAnnotations, sets: paths("data"),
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

// JobsOf returns the jobs that a field manager has on an object of the given kind.
func JobsOf(manager string, ref evidence.Ref) []Job {
	var found []Job
	for _, job := range jobs {
		if (len(job.kinds) == 0 || slices.Contains(job.kinds, ref.Kind)) && job.managers.MatchString(manager) {
			found = append(found, job)
		}
	}
	return found
}

// Adds reports whether the job includes adding the field.
func (j Job) Adds(path fieldpath.Path) bool {
	return j.Sets(path) || j.adds.covers(path) || labelsAndAnnotations.covers(path) && j.isInOwnDomain(path.Last().Name)
}

// Sets reports whether the job includes changing the field, even if the manifest sets it.
func (j Job) Sets(path fieldpath.Path) bool { return j.sets.covers(path) || j.Replaces(path) }

// Replaces reports whether the field lies in something that the job overwrites as a whole.
func (j Job) Replaces(path fieldpath.Path) bool { return j.replaces.covers(path) }

// Preserves reports whether the controller becomes the owner of the field without changing it.
func (j Job) Preserves(path fieldpath.Path) bool { return j.preserves.covers(path) }

// SetsExactly reports whether the job names exactly this field, and not merely a field that contains it.
func (j Job) SetsExactly(path fieldpath.Path) bool {
	return slices.ContainsFunc(j.sets, func(set fieldpath.Path) bool {
		return len(set) == len(path) && set.Covers(path)
	})
}

// isInOwnDomain reports whether the key of a label or annotation has one of the job's domains, or a subdomain, as its
// prefix.
func (j Job) isInOwnDomain(key string) bool {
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
