package scaffold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/shell"
	"github.com/rollcall/rollcall/sources/layout"
)

// step is a sentence, and the lines that go under it.
type step []string

const examples = "https://github.com/rollcall/rollcall/blob/main/docs/examples/"

// steps lists what the user has to do, in order.
func (p *Plan) steps(files []File) []step {
	var all []step
	for _, each := range []step{p.reviewStep(files), p.identityStep(), p.rbacStep(), p.variablesStep(files)} {
		if len(each) > 1 {
			all = append(all, each)
		}
	}
	return append(all,
		step{"Commit the files to " + p.Branch + ", and run the first verification: gh workflow run rollcall-verify.yml --ref " + p.Branch},
		step{"When the reports are right, delete the line reportOnly in " + config.FileName + ", and require the status rollcall/gate."})
}

// reviewStep lists what the repository does not show, or what was assumed.
func (p *Plan) reviewStep(files []File) step {
	review := step{"Check " + config.FileName + ":"}
	if files[0].Outcome == Kept {
		review = append(review, "It was there already. The workflows need it to list targets, and block merges unless it has reportOnly: true.")
	}
	for _, doubt := range []struct {
		advice string
		has    func(*target) bool
	}{
		{"Complete and uncomment the targets whose state was not found", func(t *target) bool { return t.Obstacle() != "" }},
		{"terraformWorkspace is assumed from the var file's name", func(t *target) bool { return t.WorkspaceAssumed }},
		{"The state is a local file that a workflow will not have", func(t *target) bool { return t.State.OnOneMachine }},
		{"The backend names an AWS profile that a workflow will not have, so add state: s3://BUCKET/KEY",
			func(t *target) bool { return t.State.UsesProfile }},
		{"A var file is encrypted, so unlock git-crypt after the checkout", func(t *target) bool { return t.HasEncryptedVarFile }},
		{"The backend needs environment variables, so set those in the workflows", func(t *target) bool { return len(t.State.Variables) > 0 }},
		{"A preview sends the http backend's password only to a host in trustedHosts", func(t *target) bool { return t.State.Backend == "http" }},
		{"The context is assumed, because the code does not name the cluster",
			func(t *target) bool { return t.Context != "" && t.Cluster.Name+t.Cluster.Context == "" }},
		{"If a provider's alias is for another cluster, add contexts", func(t *target) bool { return t.Cluster.HasAliases }},
		{"The root's own " + config.FileName + " is not read, so move its keys here", func(t *target) bool { return t.HasOwnConfig }},
	} {
		var names []string
		for _, t := range where(p.deploying(), doubt.has) {
			names = append(names, t.Name)
		}
		if len(names) > 0 {
			review = append(review, doubt.advice+": "+prose.List(names))
		}
	}
	earlier := slices.DeleteFunc(slices.Clone(p.repository.RollcallWorkflows), func(name string) bool {
		return slices.ContainsFunc(files, func(file File) bool { return file.Name == name })
	})
	if len(earlier) > 0 {
		review = append(review, "These workflows run rollcall already, so see that nothing is done twice: "+prose.List(earlier))
	}
	return review
}

// identityStep says what the workflows sign in as.
func (p *Plan) identityStep() step {
	identity := step{"Give the workflows an identity that may read the state and reach the clusters:"}
	add := func(isNeeded bool, line string) {
		if isNeeded {
			identity = append(identity, line)
		}
	}
	add(p.UsesAWS(), "AWS: a role for GitHub's OIDC tokens, as in "+examples+"eks-access.tf")
	add(p.HasCluster(layout.EKS) && len(p.Clusters) > 1,
		"For a cluster in another AWS account, add --assume-role-arn and --role-arn to its update-kubeconfig in both workflows.")
	add(p.UsesGoogle(), "Google Cloud: a service account for Workload Identity Federation, with Kubernetes Engine Cluster Viewer for GKE, "+
		"and Storage Object Viewer for state")
	add(p.UsesAzure(), "Azure: an application with a federated credential, with Azure Kubernetes Service Cluster User Role for AKS, "+
		"and Storage Blob Data Reader for state")
	add(p.HasBackend("cloud"), "HCP Terraform: a team token with the Read permission set on the workspaces")
	var contexts []string
	for _, c := range p.Clusters {
		if c.Service == "" && c.KubeContext != "" {
			contexts = append(contexts, c.KubeContext)
		}
	}
	const kubeconfig = "Kubernetes: a kubeconfig for the service account rollcall/rollcall, which the next step creates"
	add(p.HasCluster("") && len(contexts) == 0, kubeconfig)
	add(len(contexts) > 0, kubeconfig+", with the contexts "+strings.Join(contexts, ", "))
	return identity
}

// rbacStep gives the commands that apply the RBAC.
func (p *Plan) rbacStep() step {
	rbac := step{"Apply the RBAC above in each cluster. It can read Secrets in these namespaces. Add any namespace that is missing:"}
	for _, c := range p.Clusters {
		others := slices.DeleteFunc(slices.Clone(c.namespaces), func(name string) bool { return name == "rollcall" })
		command := "for ns in " + shell.Join(append([]string{"rollcall"}, others...)...) +
			`; do rollcall init --rbac | kubectl apply -n "$ns" -f -; done`
		if len(p.Clusters) > 1 {
			rbac = append(rbac, "In "+cmp.Or(c.Name, c.KubeContext)+":")
		}
		rbac = append(rbac, command)
	}
	if p.HasCluster(layout.GKE) || p.HasCluster(layout.AKS) {
		rbac = append(rbac, "On GKE and AKS, first add the identity to both bindings as a User: the account's email address, or the object ID.")
	}
	return rbac
}

// variablesStep lists the variables and secrets that the workflows refer to.
func (p *Plan) variablesStep(files []File) step {
	set := step{"Set these in the repository's settings for Actions:"}
	for _, kind := range []struct{ context, label string }{{"vars", "Variables"}, {"secrets", "Secrets"}} {
		var names []string
		for _, rest := range strings.Split(string(files[1].Content), "${{ "+kind.context+".")[1:] {
			if name, _, _ := strings.Cut(rest, " "); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if len(names) > 0 {
			set = append(set, kind.label+": "+strings.Join(names, ", "))
		}
	}
	return set
}
