//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// extraTemplate returns a function that makes a new version of the chart app, with one more template.
func extraTemplate() func(text string) lab.Files {
	version := 0
	return func(text string) lab.Files {
		version++
		return with(chartVersion(fmt.Sprintf("1.0.%d", version)), lab.Files{"charts/app/templates/extra.yaml": text + "\n"})
	}
}

// worker is a Deployment. Its arguments add YAML entries to its spec, its pod and its container, each followed by a comma.
func worker(spec, pod, container string) string {
	return strings.Replace(workload("Deployment", "worker", spec, pod), "{name: app, ", "{name: app, "+container, 1)
}

func TestPreviewOfHelmsPatch(t *testing.T) {
	o, chart := oracle{Scenario: scenario(t)}, extraTemplate()
	const (
		once, twice = "env: [{name: A, value: one}],", "env: [{name: A, value: one}, {name: A, value: two}],"
		account     = "serviceAccountName: worker,"
		dns         = "---\n{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [{name: tcp, port: 53}%s]}}\n"
	)
	o.Objects("{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}")
	tcp := fmt.Sprintf(dns, "")
	o.Deploy(with(lab.Release(""), chart(worker("replicas: 3,", account, twice)+tcp)))

	o.try(chart(worker("replicas: 3,", account, once)+tcp)).Is(1, "patch-loses-field").Says("env[name=A]")
	withState(o.Scenario).Is(1, "field-changed")
	o.try(chart(worker("", account, once)+tcp)).Is(0, "replicas-reset").Says("from 3 pods to 1")
	withState(o.Scenario).Is(0)

	// A second variable of one name is lost in the first.
	o.try(chart(worker("", account, twice)+tcp)).Is(1, "patch-loses-field").Says("env[name=A].value")
	withState(o.Scenario).Is(1, "field-changed")
	o.try(chart(worker("", account, "") + tcp)).Is(0)

	o.try(chart(worker("", "", "")+tcp)).Is(1, "field-left-over").Says("serviceAccountName")
	withState(o.Scenario).Is(1, "field-left-over")
	o.try(chart(worker("", account, "")+fmt.Sprintf(dns, ", {name: udp, port: 53, protocol: UDP}"))).Is(1, "patch-loses-field").Says("spec.ports")
	withState(o.Scenario).Is(1, "field-changed")

	// With force_update, Helm sends each object whole, which also removes the mark of a restart.
	o.Kubectl("rollout", "restart", "deployment/app")
	o.Settle()
	o.try(lab.Release("force_update = true")).Is(0).Says("restartedAt")
}

func TestPreviewOfInvalidObjects(t *testing.T) {
	o, chart := oracle{Scenario: scenario(t)}, extraTemplate()
	const probe = "readinessProbe: {{ toJson (merge (.Values.probe | default dict) (dict \"tcpSocket\" (dict \"port\" 80))) }},"
	o.Deploy(with(lab.Release(""), chart(worker("", "", probe+"env: {{ toJson .Values.more }},"))))

	o.try(withValues("more: [{name: PORT, value: 8080}]")).Is(1, "object-invalid").Says("env[name=PORT].value must be a string", "in quotes")
	o.try(withValues("probe: {exec: {command: [ls]}}")).Is(1, "object-invalid").Says("has exec and tcpSocket", "to null")
	// Only the patched object is invalid: it has both the value that was set by hand, and the commit's valueFrom.
	o.Kubectl("set", "env", "deployment/worker", "POD=by-hand")
	o.Settle()
	o.try(withValues("more: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")).
		Is(1, "edit-overwritten", "object-invalid").Says("only one of value and valueFrom")

	// A placeholder is not a port's name, but the secret that it stands for is a port's number.
	secret := lab.Release(`set_sensitive = [{ name = "port", value = "8080", type = "string" }]`)
	o.try(with(secret, chart(worker("", "", "ports: [{containerPort: {{ .Values.port }}}],")))).Is(0)

	o.try(chart("{apiVersion: v1, kind: Service, metadata: {name: six}, spec: {ipFamilies: [IPv6], ports: [{port: 80}]}}")).
		Is(1, "object-invalid").Says("a family that the cluster has")

	o.try(chart(worker("", "", "limits: {cpu: 1},"))).Is(1, "field-not-in-schema").Says("containers[name=app].limits")
	withState(o.Scenario).Is(1, "field-not-in-schema")
	tagged := strings.Replace(worker("", "", ""), `app:1.0" }}`, `app" }}:{{ .Values.tag }}`, 1)
	o.try(with(withValues("tag: 73920154"), chart(tagged))).Is(1, "image-invalid").Says("7.3920154e+07")
}

func TestPreviewOfWhatIsInHelmsWay(t *testing.T) {
	o, chart := oracle{Scenario: scenario(t)}, extraTemplate()
	class := o.Namespace + "-fixed"
	o.Objects(fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: example.test/none}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s},
 spec: {storageClassName: %[1]s, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}`, class))
	claim := func(size string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: " + class +
			", accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}\n---\n"
	}
	o.Deploy(with(lab.Release(""), chart(claim("1Gi"))))
	await(o.Scenario, "pvc/data", "jsonpath={.status.phase}=Bound")
	o.try(chart(claim("2Gi"))).Is(1, "field-immutable").Says("does not allow volume expansion")
	o.Kubectl("patch", "storageclass", class, "-p", `{"allowVolumeExpansion": true}`)
	o.try(chart(claim("2Gi"))).Is(0)

	hook := func(policy, data string) lab.Files {
		return chart(claim("2Gi") + "{apiVersion: v1, kind: ConfigMap, data: {to: " + data + "}, metadata: {name: migrate, " +
			"annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: " + policy + "}}}")
	}
	o.try(hook("hook-succeeded", "2")).Is(1, "object-invalid").Says("the hook ConfigMap/")
	o.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: migrate}}")
	o.try(hook("hook-succeeded", "two")).Is(1, "object-taken").Says("before-hook-creation")

	group := o.Namespace + ".gone.test"
	o.Objects(crd(group, "Relic", "Namespaced", "v1"))
	await(o.Scenario, "crd/relics."+group, "condition=Established")
	o.Deploy(chart(claim("2Gi") + "{apiVersion: " + group + "/v1, kind: Relic, metadata: {name: old}}"))
	o.Kubectl("delete", "crd", "relics."+group)
	o.preview(chart(claim("2Gi"))).Is(1, "kind-not-served").Says("stored manifest", "mapkubeapis")
	if o.Apply() == nil {
		t.Error("Helm upgraded a release whose stored manifest it cannot read")
	}
}

func TestPreviewAfterAFailedUpgrade(t *testing.T) {
	o, chart := oracle{Scenario: scenario(t)}, extraTemplate()
	o.Deploy(with(lab.Release(""), chart(configMap("first", "  a: b"))))
	o.Land(chart(configMap("second", "  a: b") + "\n---\n" + configMap("invalid", "  a: 1")))
	if o.Apply() == nil {
		t.Fatal("the API server took a number as a ConfigMap's value")
	}
	// The failed upgrade created the second ConfigMap, and did not get to delete the first.
	o.try(chart(configMap("third", "  a: b"))).Is(1, "object-left-over").Says("Helm will not delete ConfigMap/" + o.Namespace + "/second")
	withState(o.Scenario).Is(1, "object-left-over")
}

func TestPreviewOfTheProvidersPatches(t *testing.T) {
	o := oracle{Scenario: withProviders(scenario(t))}
	deployment := func(name, spec, env string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: $NS}, spec: {%[2]s selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "example.test/app:1.0", env: [%[3]s]}]}}}}`, name, spec, env)
	}
	const one, two = "{name: A, value: one}", "{name: A, value: one}, {name: A, value: two}"
	client := func(spec, env string) lab.Files {
		return lab.Files{"infra/client.tf": kubectlManifest("client", deployment("client", spec, env), "wait_for_rollout = false")}
	}
	server := func(spec, env string) lab.Files {
		const arguments = "wait_for_rollout = false\nserver_side_apply = true"
		return lab.Files{"infra/server.tf": kubectlManifest("server", deployment("server", spec, env), arguments)}
	}
	manifest := func(spec, env string) lab.Files {
		body := "yamldecode(<<-YAML\n" + deployment("manifest", spec, env) + "\nYAML\n)"
		return lab.Files{"infra/manifest.tf": "resource \"kubernetes_manifest\" \"web\" {\n manifest = " + body + "\n}\n"}
	}
	o.Deploy(joined(client("replicas: 2,", two), server("replicas: 2,", one), manifest("replicas: 2,", one)))

	// kubernetes_manifest converts the number to a string.
	o.try(manifest("", "{name: A, value: 1}")).Is(0, "replicas-reset")
	o.try(server("replicas: 2,", two)).Is(1, "object-invalid").Says("is in the list twice")
	lab.Must(t, o.Cluster.ApplyAs("scaler", o.Namespace, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: server}, spec: {replicas: 2}}"))
	o.try(server("replicas: 4,", one)).Is(1, "apply-refused").Says("conflict with scaler", "spec.replicas")
	// The other manager owns replicas too, so they stay.
	o.try(server("", one)).Is(0).Says("changes nothing")
	o.try(client("replicas: 2,", one)).Is(1, "patch-loses-field")
}
