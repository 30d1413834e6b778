// Package writers classifies the field managers in an object's metadata.managedFields. A manager may be the tool that
// deploys the object, a person, another deploy tool, or software such as a controller, which may or may not have a
// reason to write to the object. Package sources uses the result to decide what else to read, and package verify to
// decide whether a changed field is drift.
//
// Start with Of. The table in jobs.go lists what well-known controllers are expected to write.
package writers

import (
	"regexp"
	"strings"
)

// Role is the kind of client that is behind a field manager.
type Role int

// The roles.
const (
	// Software is a controller, an operator or any other program. It is the role of every name that is not recognised.
	Software Role = iota
	// Tool is the program that deploys the unit, such as Helm.
	Tool
	// Person is a client that only people and their scripts use, such as kubectl.
	Person
	// Script is a generic name, such as the default of a client library. Scripts use such names, but so does some
	// software.
	Script
	// Deployer is a deploy tool other than the unit's own, such as Argo CD.
	Deployer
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
	// autoscalerNames matches the managers that set replicas on behalf of a HorizontalPodAutoscaler or a ScaledObject.
	autoscalerNames = anyOf(`kube-controller-manager`, `k3s`, `rke2`, `keda.*`)
)

// anyOf returns an expression that matches a whole name against any of the patterns.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(?:" + strings.Join(patterns, "|") + ")$")
}

// RoleOf returns the role that a field manager's name suggests. It never returns Tool, because that depends on the
// unit.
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

// IsTerraform reports whether a field manager's name is one that Terraform's providers use.
func IsTerraform(manager string) bool { return terraformNames.MatchString(manager) }

// IsAutoscaler reports whether a manager sets replicas only on behalf of an autoscaler.
func IsAutoscaler(manager string) bool { return autoscalerNames.MatchString(manager) }

var restartAnnotation = regexp.MustCompile(
	`(?i)(restarted|reloaded|redeployed|last[-_.]?restart|restart[-_.]?(at|time|timestamp|date)$|config[-_]?hash$)`)

// IsRestartAnnotation reports whether an annotation's key looks like one that software sets on a pod template only in
// order to restart the pods.
func IsRestartAnnotation(key string) bool { return restartAnnotation.MatchString(key) }
