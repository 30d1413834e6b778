package layout

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Service is a managed Kubernetes service.
type Service string

// The services.
const (
	EKS Service = "EKS"
	GKE Service = "GKE"
	AKS Service = "AKS"
)

// Cluster is what a deployment's code says about its cluster. A field is empty if the code does not show it. Except for Context,
// the values have only letters, digits, dots, hyphens and underscores.
type Cluster struct {
	Service Service
	// Location is a region or a zone. Group is a project of Google Cloud, or a resource group of Azure.
	Name, Location, Group string
	// Context is the kube context that a provider names.
	Context string
	// Endpoint is a fingerprint of where a provider gets the cluster's address from. It is not for display.
	Endpoint string
	// HasAliases means that some resources use a provider with an alias, which may be for another cluster.
	HasAliases bool
}

// serviceSigns says how a service shows in code.
type serviceSigns struct {
	service Service
	code    *regexp.Regexp
	// provider is the cloud's provider, and types holds the resources and data sources that name a cluster.
	provider string
	types    []string
	// groupKey is the argument that gives Cluster.Group.
	groupKey string
}

var services = []serviceSigns{{
	service: EKS, provider: "aws", types: []string{"aws_eks_cluster", "aws_eks_cluster_auth", "aws_eks_addon", "aws_eks_node_group"},
	code: regexp.MustCompile(`"aws_eks_|"eks",|aws-iam-authenticator|module\.eks\b|terraform-aws-(modules/)?eks|/eks[\w-]*/aws`),
}, {
	service: GKE, provider: "google", groupKey: "project", types: []string{"google_container_cluster"},
	code: regexp.MustCompile(`"google_container_|google_client_config|gke-gcloud-auth-plugin|kubernetes-engine`),
}, {
	service: AKS, provider: "azurerm", groupKey: "resource_group_name", types: []string{"azurerm_kubernetes_cluster"},
	code: regexp.MustCompile(`"azurerm_kubernetes_cluster|6dae42f8-4368-4678-94ff-3960e28e3630|Azure/aks/azurerm`), // AKS's ID in Entra
}}

// findCluster evaluates a deployment, and fills in its cluster and its namespaces. Code that cannot be evaluated shows neither.
func (f *finder) findCluster(ctx context.Context, root *directory, d *Deployment) {
	cluster, in := &d.Cluster, f.input(root.dir, d.Inputs)
	if result, err := tfeval.Evaluate(ctx, in); err == nil {
		d.Namespaces = namespacesOf(result.Resources)
		d.HasEncryptedVarFile = slices.ContainsFunc(f.names, func(name string) bool {
			return tfcompare.IsVarFile(name) && result.Used.Has(name) && f.files.isEncryptedVarFile(name)
		})
		cluster.HasAliases = slices.ContainsFunc(result.Resources, func(r *tfeval.Resource) bool {
			return r.Alias != "" && !strings.HasPrefix(r.Alias, "module.") && !strings.HasPrefix(r.Type, "aws_")
		})
	}
	in.Wanted = func(resourceType string) bool {
		return slices.ContainsFunc(services, func(s serviceSigns) bool { return slices.Contains(s.types, resourceType) })
	}
	var blocks []tfeval.OutlineBlock
	if outline, err := tfeval.ReadOutline(ctx, in); err == nil {
		blocks = slices.DeleteFunc(outline.Blocks, func(b tfeval.OutlineBlock) bool { return !field(b.Arguments, "alias").IsNull() })
	}
	for _, block := range blocks {
		if block.Kind != "provider" || !slices.Contains(clusterProviders, block.Label) {
			continue
		}
		for _, connection := range []value.Value{block.Arguments, field(block.Arguments, "kubernetes")} {
			cluster.Context = cmp.Or(cluster.Context, plainText(connection, "config_context"))
			if host := field(connection, "host"); !host.IsNull() {
				cluster.Endpoint = cmp.Or(cluster.Endpoint, host.Fingerprint())
			}
		}
	}
	for _, s := range services {
		if root.mentions(s.code) || slices.ContainsFunc(blocks, s.isModule) {
			cluster.Service, cluster.Context = s.service, ""
			// HCP Terraform keeps variables of its own, which replace those in the repository.
			s.identify(cluster, blocks, d.State.Backend == "cloud" || d.HasEncryptedVarFile)
			break
		}
	}
}

// isModule reports whether a block calls a remote module for the service.
func (s serviceSigns) isModule(block tfeval.OutlineBlock) bool {
	return block.Unread && s.code.MatchString(plainText(block.Arguments, "source"))
}

// identify fills in the cluster's name and place. The cloud's provider gives only defaults, so it comes last.
func (s serviceSigns) identify(cluster *Cluster, blocks []tfeval.OutlineBlock, variablesAreElsewhere bool) {
	var own, defaults []value.Value
	names := map[string]bool{}
	text := func(arguments value.Value, key string) string {
		if variablesAreElsewhere && len(field(arguments, key).Provenance().Overridable()) > 0 {
			return ""
		}
		return plainName(arguments, key)
	}
	for _, block := range blocks {
		switch {
		case block.Kind == "provider" && block.Label == s.provider:
			defaults = append(defaults, block.Arguments)
		case !s.isModule(block) && (block.Kind == "module" || !slices.Contains(s.types, block.Label)):
		case !field(block.Arguments, "cluster_name").IsNull():
			own, names[text(block.Arguments, "cluster_name")] = append(own, block.Arguments), true
		case block.Kind != "module" || makesCluster.MatchString(plainText(block.Arguments, "source")):
			own, names[text(block.Arguments, "name")] = append(own, block.Arguments), true
		}
	}
	// Of several clusters, the code does not show which one the providers use.
	if delete(names, ""); len(names) > 1 {
		names, own = nil, nil
	}
	for name := range names {
		cluster.Name = name
	}
	for _, arguments := range append(own, defaults...) {
		cluster.Group = cmp.Or(cluster.Group, text(arguments, s.groupKey))
		// Azure finds a cluster by its resource group alone.
		if s.service != AKS {
			cluster.Location = cmp.Or(cluster.Location, text(arguments, "location"), text(arguments, "region"))
		}
	}
}

var (
	clusterProviders = []string{"helm", "kubernetes", "kubectl"}
	// makesCluster matches the sources of the usual modules whose input "name" is a cluster's.
	makesCluster = regexp.MustCompile(
		`terraform-aws-modules/(eks/aws|terraform-aws-eks(\.git)?)(\?|$)|kubernetes-engine/google(//modules/.*cluster.*)?$`)
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)
)

// namespacesOf returns the namespaces that resources are known to write to, in order.
func namespacesOf(resources []*tfeval.Resource) []string {
	var all []string
	for _, r := range resources {
		arguments := r.Object()
		all = append(all, plainText(arguments, "namespace"), plainText(arguments, "metadata", "namespace"),
			plainText(arguments, "manifest", "metadata", "namespace"), plainText(arguments, "override_namespace"))
		if r.Type == provider.HelmRelease && field(arguments, "namespace").IsNull() {
			all = append(all, "default")
		} else if r.Type == provider.Addon {
			all = append(all, "kube-system")
		}
	}
	all = slices.DeleteFunc(all, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 })
	slices.Sort(all)
	return slices.Compact(all)
}

// field returns the value at a chain of keys, stepping into a single nested block. It is null if there is none.
func field(v value.Value, keys ...string) value.Value {
	for _, key := range keys {
		if v.IsSequence() && v.Len() == 1 {
			v = v.Item(0)
		}
		v, _ = v.Field(key)
	}
	return v
}

// plainText returns the text at a chain of keys, or "" if it is unknown or sensitive.
func plainText(v value.Value, keys ...string) string {
	v = field(v, keys...)
	if text, isKnown := v.Text(); isKnown && !v.Provenance().Sensitive() {
		return text
	}
	return ""
}

// plainName is like plainText, and also returns "" for a text that is not a name.
func plainName(v value.Value, keys ...string) string {
	return namePattern.FindString(plainText(v, keys...))
}
