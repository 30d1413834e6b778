package writers_test

import (
	"regexp"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/writers"
)

var tool = evidence.Tool{Managers: regexp.MustCompile("^deployer$"), Signature: "example.test/owner"}

func onlyWriter(t *testing.T, metadata string) writers.Writer {
	t.Helper()
	all := writers.Of(et.YAML("metadata: {"+metadata+"}"), tool)
	if len(all) != 1 {
		t.Fatalf("%s: got %+v, want one writer", metadata, all)
	}
	return all[0]
}

func TestRoles(t *testing.T) {
	const signs = "fieldsV1: {f:metadata: {f:annotations: {f:example.test/owner: {}}}}"
	for entry, want := range map[string]writers.Role{
		"manager: deployer":               writers.Tool,
		"manager: embedder, " + signs:     writers.Tool,
		"manager: kubectl-edit, " + signs: writers.Person,
		"manager: oc":                     writers.Person,
		"manager: ocean-controller":       writers.Software,
		"manager: python-requests":        writers.Script,
		"manager: node":                   writers.Script,
		"manager: node-problem-detector":  writers.Software,
		"operation: Update":               writers.Script,
		"manager: pulumi-kubernetes-1a2b": writers.Deployer,
		"manager: Terraform":              writers.Deployer,
		"manager: argocd-image-updater":   writers.Software,
	} {
		if got := onlyWriter(t, "managedFields: [{"+entry+"}]").Role; got != want {
			t.Errorf("%s: got role %d, want %d", entry, got, want)
		}
	}
}

func TestWhoIsInCharge(t *testing.T) {
	const ownsFirst = `managedFields: [{manager: op, fieldsV1: {f:metadata: {f:ownerReferences: {'k:{"uid":"1"}': {}}}}}]`
	for metadata, want := range map[string]bool{
		"managedFields: [{manager: op}]":                                               false,
		"managedFields: [{manager: op}, {manager: op, subresource: status}]":           true,
		"managedFields: [{manager: op}, {manager: other, subresource: status}]":        false,
		"managedFields: [{manager: op, fieldsV1: {f:status: {f:phase: {}}}}]":          true,
		"managedFields: [{manager: op, fieldsV1: {f:status: {}}}]":                     false,
		"managedFields: [{manager: okhttp}, {manager: okhttp, subresource: status}]":   true,
		"managedFields: [{manager: kubectl}, {manager: kubectl, subresource: status}]": false,
		ownsFirst + ", ownerReferences: [{uid: '1', controller: true}, {uid: '2'}]":    true,
		ownsFirst + ", ownerReferences: [{uid: '1'}, {uid: '2', controller: true}]":    false,
	} {
		if got := onlyWriter(t, metadata).InCharge; (got != "") != want {
			t.Errorf("%s: got %q, want in charge: %v", metadata, got, want)
		}
	}
}

func TestOnlyUnexplainedSoftwareCostsRequests(t *testing.T) {
	const (
		replicas = "{f:spec: {f:replicas: {}}}"
		restart  = "{f:spec: {f:template: {f:metadata: {f:annotations: {.: {}, f:a.test/restartedAt: {}}}}}}"
	)
	for _, c := range []struct {
		manager, fields string
		want            bool
	}{
		{manager: "some-operator", fields: replicas, want: true},
		{manager: "flagger", fields: replicas, want: true},
		{manager: "deployer", fields: replicas},
		{manager: "kubectl", fields: replicas},
		{manager: "argocd-controller", fields: replicas},
		{manager: "kube-controller-manager", fields: replicas},
		{manager: "some-operator", fields: restart},
		{manager: "some-operator", fields: `{f:metadata: {f:finalizers: {'v:"a"': {}}}}`},
		{manager: "some-operator", fields: `{f:webhooks: {'k:{"name":"a"}': {f:clientConfig: {f:caBundle: {}}}}}`},
	} {
		writer := onlyWriter(t, "managedFields: [{manager: "+c.manager+", fieldsV1: "+c.fields+"}]")
		if got := writer.NeedsControllingResource(et.Web); got != c.want {
			t.Errorf("%s owning %s: got %v", c.manager, c.fields, got)
		}
	}
}

func TestNamedAfter(t *testing.T) {
	for _, c := range []struct {
		manager, group, kind string
		want                 bool
	}{
		{manager: "flagger", group: "flagger.app", kind: "Canary", want: true},
		{manager: "rollouts-controller", group: "argoproj.io", kind: "Rollout", want: true},
		{manager: "widget-controller-manager", group: "example.test", kind: "Widget", want: true},
		{manager: "Kyverno", group: "kyverno.io", kind: "ClusterPolicy", want: true},
		{manager: "background-controller", group: "kyverno.io", kind: "Policy", want: true},
		{manager: "rollouts-controller", group: "argoproj.io", kind: "Application"},
		{manager: "flagger", group: "flagger.app", kind: "MetricTemplate"},
		{manager: "manager", group: "example.test", kind: "Widget"},
	} {
		if got := writers.NamedAfter(c.manager, c.group, c.kind); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestNames(t *testing.T) {
	service := evidence.Ref{Kind: "Service", Namespace: et.Namespace, Name: "web"}
	object := et.YAML("metadata: {ownerReferences: [{uid: owner}]}")
	for _, c := range []struct {
		metadata, spec string
		ref            evidence.Ref
		want           bool
	}{
		{spec: "targetRef: {kind: Deployment, name: web}", ref: et.Web, want: true},
		{spec: "targetRef: {kind: Deployment, name: web}", ref: service, want: true},
		{spec: "targetRef: {kind: Deployment, name: api}", ref: et.Web},
		{spec: "targetRef: {kind: StatefulSet, name: web}", ref: et.Web},
		{spec: "targetRef: {kind: Deployment, name: settings}", ref: et.Settings},
		{spec: "scaleTargetRef: {name: web}", ref: et.Web, want: true},
		{spec: "workloadRef: {name: web}", ref: et.Web, want: true},
		{spec: "secretRef: {name: web}", ref: et.Web},
		{spec: "issuerRef: {name: web}", ref: et.Web},
		{spec: "secretRef: {name: login}", ref: et.Login, want: true},
		{spec: "containers: [{name: web}]", ref: et.Web},
		{spec: "strategy: {blueGreen: {activeService: web}}", ref: service, want: true},
		{spec: "strategy: {blueGreen: {activeService: web}}", ref: et.Web},
		{spec: "secretName: login", ref: et.Login, want: true},
		{spec: "rules: [{targets: [{kind: Deployment, name: web, namespace: other}]}]", ref: et.Web},
		{metadata: "namespace: other", spec: "targetRef: {kind: Deployment, name: web}", ref: et.Web},
		{metadata: "namespace: other", spec: "secretName: login", ref: et.Login},
		{metadata: "namespace: other", spec: "target: {name: web, namespace: apps}", ref: et.Web, want: true},
		{metadata: "uid: owner", ref: et.Web, want: true},
		{metadata: "uid: stranger", ref: et.Web},
	} {
		resource := et.YAML("{metadata: {" + c.metadata + "}, spec: {" + c.spec + "}}")
		if got := writers.RefersTo(resource, c.ref, object); got != c.want {
			t.Errorf("%v naming %s: got %v", resource, c.ref, got)
		}
	}
}
