package addon

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// surveyed is an object that a manager wrote. labels and pod are YAML entries.
type surveyed struct{ manager, kind, name, labels, pod string }

func surveyOf(namespace string, objects ...surveyed) kube.Survey {
	survey := kube.Survey{Objects: map[evidence.Ref]*evidence.LiveObject{}}
	for _, o := range objects {
		ref := evidence.Ref{Kind: o.kind, Namespace: namespace, Name: o.name}
		const format = `metadata: {labels: {%s}, managedFields: [{manager: %s, fieldsV1: {"f:spec": {}}}]}`
		body := et.YAML(fmt.Sprintf(format, o.labels, o.manager))
		if o.kind == "Deployment" || o.kind == "DaemonSet" {
			ref.Group, body["spec"] = "apps", et.YAML("template: {spec: {"+o.pod+"}}")
		}
		survey.Objects[ref] = &evidence.LiveObject{Body: body}
	}
	return survey
}

// assigned returns the names of each add-on's objects, with ! after one that is missing.
func assigned(survey kube.Survey, namespace string, specs ...evidence.AddonSpec) string {
	var units []*evidence.Unit
	for _, spec := range specs {
		units = append(units, &evidence.Unit{Addon: &evidence.Addon{Terraform: spec, Namespace: namespace}})
	}
	Assign(units, survey)
	all := make([][]string, len(units))
	for i, unit := range units {
		for _, version := range unit.History {
			for _, ref := range version.Objects.Refs() {
				if unit.Live[ref].Body == nil {
					ref.Name += "!"
				}
				all[i] = append(all[i], ref.Name)
			}
		}
	}
	return fmt.Sprint(all)
}

func TestObjectsGoToTheirAddon(t *testing.T) {
	named := func(name string) evidence.AddonSpec { return evidence.AddonSpec{Name: name} }
	system := surveyOf(defaultNamespace,
		surveyed{"eks", "DaemonSet", "aws-node", "",
			"serviceAccountName: cni, containers: [{envFrom: [{configMapRef: {name: settings}}]}]"},
		surveyed{"eks", "ServiceAccount", "cni", "", ""},
		surveyed{"eks", "ConfigMap", "settings", "", ""},
		surveyed{"eks", "ConfigMap", "of-the-control-plane", "", ""},
		surveyed{"eks", "DaemonSet", "agent", "app.kubernetes.io/instance: acme-agent", ""},
		surveyed{"helm", "Deployment", "acme-agent-extra", "", ""},
		surveyed{"eks", "Service", "kube-dns", "", ""},
		surveyed{"kubectl-replace", "Deployment", "coredns", "", ""},
		surveyed{"kubectl", "Deployment", "metrics-server", "", ""},
	)
	nodeOnly := evidence.AddonSpec{Name: "aws-ebs-csi-driver", Configuration: et.YAML("nodeComponentOnly: true")}
	got := assigned(system, defaultNamespace,
		named("vpc-cni"), named("acme-agent"), named("coredns"), named("kube-proxy"), named("metrics-server"), named("other"), nodeOnly)
	if want := "[[settings aws-node cni] [agent] [coredns kube-dns] [kube-proxy!] [] [] []]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	own := surveyOf("acme", surveyed{"eks", "Deployment", "manager", "", ""})
	if got := assigned(own, "acme", named("a")) + assigned(own, "acme", named("a"), named("b")); got != "[[manager]][[] []]" {
		t.Errorf("in a namespace of its own, and in a shared one, got %s", got)
	}
	refused := kube.Survey{Unread: map[string]*evidence.Problem{"DaemonSet": et.Forbidden("daemonsets")}}
	if got := assigned(refused, defaultNamespace, named("kube-proxy")); got != "[[]]" {
		t.Errorf("what could not be listed is %s", got)
	}
}

func TestExtract(t *testing.T) {
	live := et.YAML(`{finalizers: [a, b], selector: {x: z}, other: 1,
		ports: [{port: 53, protocol: TCP, name: t}, {port: 53, protocol: UDP, name: u, extra: 1}]}`)
	fields := et.YAML(`{"f:finalizers": {'v:"b"': {}}, "f:selector": {}, "f:gone": {},
		"f:ports": {'k:{"port":53,"protocol":"UDP"}': {".": {}, "f:name": {}}}}`)
	want := et.YAML("{finalizers: [b], selector: {x: z}, ports: [{port: 53, protocol: UDP, name: u}]}")
	if got := extract(live, fields); !reflect.DeepEqual(got, any(want)) {
		t.Errorf("got %v, want %v", got, want)
	}
}
