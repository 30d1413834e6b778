package impact

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

var (
	claim   = evidence.Ref{Kind: "PersistentVolumeClaim"}
	crd     = evidence.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	policy  = evidence.Ref{Group: "cilium.io", Kind: "CiliumNetworkPolicy"}
	role    = evidence.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	account = evidence.Ref{Kind: "ServiceAccount"}
	service = evidence.Ref{Kind: "Service"}
)

func TestWholeObjects(t *testing.T) {
	for _, row := range []struct {
		ref            evidence.Ref
		added, removed Impact
	}{
		{claim, Addition, Data}, {crd, Addition, Data}, {policy, Network, Deletion}, {role, Permissions, Deletion}, {et.Web, Addition, Deletion},
	} {
		if added, removed := OfObject(row.ref, drift.Added), OfObject(row.ref, drift.Removed); added != row.added || removed != row.removed {
			t.Errorf("%s: got %s and %s", row.ref.Kind, added, removed)
		}
	}
}

func TestFields(t *testing.T) {
	const pod = "spec.template.spec."
	for _, row := range []struct {
		ref   evidence.Ref
		path  string
		value string
		want  Impact
	}{
		{claim, "spec.resources.requests.storage", "", Data},
		{claim, "metadata.labels.team", "", Other},
		{et.Settings, "metadata.annotations", "{helm.sh/resource-policy: keep}", Data},
		{et.Web, pod + "volumes[name=data]", "{name: data, persistentVolumeClaim: {claimName: a}}", Data},
		{crd, "spec.versions[1].served", "", Data},
		{crd, "spec.versions[0].schema.openAPIV3Schema.properties.securityContext", "", Other},
		{policy, "spec.ingress[0]", "", Network},
		{service, "spec.type", "", Network},
		{role, "rules[0].verbs[1]", "", Permissions},
		{account, `metadata.annotations["eks.amazonaws.com/role-arn"]`, "", Permissions},
		{account, "metadata.labels.team", "", Other},
		{et.Web, pod + "containers[name=app].securityContext.privileged", "", Permissions},
		{et.Web, pod + "containers[name=app].image", "", Image},
		{et.Web, pod + "containers[name=proxy]", "{name: proxy, image: envoy}", Image},
		{et.Web, "spec.replicas", "", Pods},
		{et.Web, pod + "containers[name=app].env[name=A].value", "", Other},
		{et.Settings, "data.image", "", Other},
	} {
		d := drift.Difference{Path: fieldpath.MustParse(row.path), Kind: drift.Changed}
		if row.value != "" {
			d.Kind, d.Want = drift.Added, et.YAML(row.value)
		}
		if got := OfField(row.ref, d, nil); got != row.want {
			t.Errorf("%s %s: got %s, want %s", row.ref.Kind, row.path, got, row.want)
		}
	}
}

func TestVersionLabels(t *testing.T) {
	chart := &evidence.ChartChange{
		From: "9.7.0", To: "10.1.1+build", FromApp: "v1.2", ToApp: "v1.3", Subcharts: []evidence.ChartChange{{From: "4.0.0", To: "5.0.0"}},
	}
	const label = "metadata.labels.any"
	for _, row := range []struct {
		path, before, after string
		folds               bool
	}{
		{label, "web-9.7.0", "web-10.1.1_build", true},
		{label, "v1.2", "v1.3", true},
		{label, "1.2", "1.3", true},
		{label, "cache-4.0.0", "cache-5.0.0", true},
		{"spec.template.metadata.annotations.about", "9.7.0 of 1.2.", "10.1.1+build of 1.3.", true},
		{label, "web-9.7.0", "api-10.1.1_build", false},
		{label, "1.3", "1.2", false},
		{label, "11.2", "11.3", false},
		{label, "1.25", "1.35", false},
		{label, "1.2.5", "1.3.5", false},
		{label, "1.2", "1.3-rc", false},
		{"spec.selector.matchLabels.version", "1.2", "1.3", false},
		{"spec.volumeClaimTemplates[0].metadata.labels.version", "1.2", "1.3", false},
		{"data.version", "1.2", "1.3", false},
	} {
		d := drift.Difference{Path: fieldpath.MustParse(row.path), Kind: drift.Changed, Got: row.before, Want: row.after}
		if got := OfField(et.Web, d, chart); (got == VersionLabel) != row.folds {
			t.Errorf("%s: %s → %s is %s", row.path, row.before, row.after, got)
		}
		if OfField(et.Web, d, nil) == VersionLabel {
			t.Errorf("%s folds although the chart stays", row.path)
		}
	}
}
