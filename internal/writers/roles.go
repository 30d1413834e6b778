// Package writers tells an object's field managers apart: people, deploy tools, and software with
// or without a reason to write it. Sources use it to decide what more to read, and checks to judge.
package writers

import (
	"regexp"
	"strings"
)

// Role is what kind of writer a field manager is.
type Role int

// The roles.
const (
	Software Role = iota
	Tool          // what rightly writes the unit's objects
	Person        // a client that only people and their scripts drive
	Script        // a name that scripts share with software, such as a library's default
	Deployer      // another deploy tool
)

// A manager's name is the client's user agent up to the first slash, unless the client sets one.
var (
	personNames = anyOf(
		`kubectl.*`, `oc`, `k9s.*`, `curl.*`, `Wget`, `HTTPie`, `PostmanRuntime`,
		`Mozilla.*`, `(kubernetes-)?dashboard.*`, `headlamp.*`, `GoogleCloudConsole`, `portainer`,
		`node-fetch.*`, // Lens
	)
	scriptNames = anyOf(
		``, `unknown`, // the API server's name for a client that gives none
		`OpenAPI-Generator`, `Swagger-Codegen`, `Go-http-client`, `Kubernetes Java Client`,
		`fabric8-kubernetes-client`, `okhttp`, `Java(-http-client)?`, `Apache-HttpClient`,
		`[Pp]ython(-.*)?`, `kr8s`, `node`, `undici`, `axios`, `got \(.*`, `rest-client`, `Ruby`,
		`rancher`, `agent`, // Rancher's dashboard writes through its server or its agent
	)
	deployerNames = anyOf(
		`argocd`, `argocd-(application-)?controller`, `argocd-server`,
		`kustomize-controller`, `helm-controller`, `flux`, `fleetagent`,
		`pulumi.*`, `helm\d*(\.exe)?`, `kapp(-controller)?`, `werf`, `tanka`, `timoni`, `eks`,
		terraformNames.String(),
	)
	terraformNames = anyOf(`Terraform`, `HashiCorp`, `terraform-provider-.*`)
	// autoscalerNames act for a HorizontalPodAutoscaler or a ScaledObject when they set replicas.
	autoscalerNames = anyOf(`kube-controller-manager`, `k3s`, `rke2`, `keda.*`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(?:" + strings.Join(patterns, "|") + ")$")
}

// RoleOf returns the role that a name suggests. It is never Tool, which depends on the unit.
func RoleOf(manager string) Role {
	switch {
	case personNames.MatchString(manager):
		return Person
	case scriptNames.MatchString(manager):
		return Script
	case deployerNames.MatchString(manager):
		return Deployer
	}
	return Software
}

// ByHand reports whether the role is that of a person or a script.
func (r Role) ByHand() bool { return r == Person || r == Script }

// IsTerraform reports whether a name is one that Terraform's providers write under.
func IsTerraform(manager string) bool { return terraformNames.MatchString(manager) }

// IsAutoscaler reports whether a manager sets replicas only on behalf of an autoscaler.
func IsAutoscaler(manager string) bool { return autoscalerNames.MatchString(manager) }

var restartAnnotation = regexp.MustCompile(
	`(?i)(restarted|reloaded|redeployed|last[-_.]?restart|restart[-_.]?(at|time|timestamp|date)$|config[-_]?hash$)`)

// IsRestartAnnotation reports whether a key is of the sort that software sets on a pod template
// only to have its pods replaced.
func IsRestartAnnotation(key string) bool { return restartAnnotation.MatchString(key) }
