//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/rollcall/rollcall/test/lab"
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.test}
spec:
  group: $NS.example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                max: {type: integer}
                mode: {type: string, default: fast}
                version: {type: string, nullable: false}
                renew: {type: string}
                enabled: {type: boolean}
                cpu: {x-kubernetes-int-or-string: true, pattern: '^[0-9.]+(([KMGTPE]i)|[numkMGTPE])?$'}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id]
                  items: {type: object, required: [id], properties: {id: {type: string}, size: {type: integer, default: 1}}}
`

// defineWidgets waits until the kind is served and its schema published.
func defineWidgets(s *lab.Scenario) {
	s.Objects(widgetCRD)
	lab.Must(s, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", "--raw", "/openapi/v3/apis/"+s.Namespace+".example.test/v1")
		return err
	}))
}

// awkward is full of what the API server rewrites, drops or fills in.
const awkward = `
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  creationTimestamp: null
  labels: {app.kubernetes.io/managed-by: someone-else}
  annotations: {empty: null}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {}}
    spec:
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      affinity: null
      containers:
        - name: db
          image: example.test/db
          imagePullPolicy: ""
          args: [--a, "", --b]
          env: [{name: RATE, value: 1000m}, {name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 53, name: tcp}, {containerPort: 53, name: udp, protocol: UDP}]
          resources: {requests: {cpu: 1000m, memory: 1000M}, limits: {cpu: 1.5, memory: 1024Mi}}
          readinessProbe: {httpGet: {port: 53}, initialDelaySeconds: 0}
  replicas: 0
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
status: {replicas: 0}
---
# Only a comment.
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: "", loadBalancerSourceRanges: [], sessionAffinity: None, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}, type: NodePort, ports: [{port: 53, name: a}, {port: 53, name: b, protocol: UDP}]}}
  - {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {user: admin, pass: canary-string-data, none: null}, data: {blank: ""}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {level: info}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: db}, spec: {podSelector: {}, ingress: [{from: [{namespaceSelector: {}}], ports: [{port: 53}]}, {}]}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: db}, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}}}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS, namespace: ignored}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
rules: []
`

func eachHelm(t *testing.T, test func(*lab.Scenario)) {
	t.Parallel()
	for _, helm := range []lab.Program{lab.Helm3, lab.Helm4} {
		t.Run("Helm "+helm.Version, func(t *testing.T) {
			s := scenario(t)
			s.Helm = helm
			s.Use(helm)
			test(s)
		})
	}
}

func patch(object, body string) []string { return []string{"patch", object, "--type=json", "-p", body} }

func TestHandEditsAreFoundAndTheirRemediesWork(t *testing.T) {
	const pod, db = "/spec/template/spec", "spec.template.spec.containers[name=db]"
	edits := []struct {
		kubectl    []string
		code, path string
	}{
		{[]string{"set", "env", "statefulset/db", "DEBUG=1"}, "field-added", db + ".env[name=DEBUG]"},
		{[]string{"set", "env", "statefulset/db", "RATE=1"}, "field-changed", db + ".env[name=RATE].value"},
		{[]string{"set", "env", "statefulset/db", "POD-"}, "field-changed", db + ".env[name=POD]"},
		{[]string{"set", "serviceaccount", "statefulset/db", "other"}, "field-added", "spec.template.spec.serviceAccountName"},
		{[]string{"set", "resources", "statefulset/db", "--limits", "cpu=2"}, "field-changed", db + ".resources.limits.cpu"},
		{patch("statefulset/db", `[{"op":"add","path":"`+pod+`/hostAliases","value":[{"ip":"127.0.0.9","hostnames":["x"]}]}]`), "field-added", "spec.template.spec.hostAliases[ip=127.0.0.9]"},
		{patch("statefulset/db", `[{"op":"add","path":"`+pod+`/hostPID","value":true}]`), "field-added", "spec.template.spec.hostPID"},
		{patch("statefulset/db", `[{"op":"add","path":"`+pod+`/containers/0/args/0","value":"--first"}]`), "field-added", db + ".args[0]"},
		{patch("statefulset/db", `[{"op":"add","path":"`+pod+`/containers/0/livenessProbe","value":{"tcpSocket":{"port":53}}}]`), "field-added", db + ".livenessProbe"},
		{patch("statefulset/db", `[{"op":"add","path":"`+pod+`/containers/-","value":{"name":"spy","image":"spy"}}]`), "field-added", "spec.template.spec.containers[name=spy]"},
		{patch("statefulset/db", `[{"op":"replace","path":"`+pod+`/terminationGracePeriodSeconds","value":1}]`), "field-added", "spec.template.spec.terminationGracePeriodSeconds"},
		{patch("statefulset/db", `[{"op":"add","path":"/spec/template/metadata/labels/tier","value":"x"}]`), "field-added", "spec.template.metadata.labels.tier"},
		{patch("service/db", `[{"op":"replace","path":"/spec/ports/1/name","value":"c"}]`), "field-changed", "spec.ports[port=53,protocol=UDP].name"},
		{patch("configmap/db", `[{"op":"add","path":"/data/log-level","value":"debug"}]`), "field-added", "data.log-level"},
		{patch("configmap/db", `[{"op":"remove","path":"/data"}]`), "field-changed", "data.level"},
		{patch("secret/db", `[{"op":"replace","path":"/data/pass","value":"Y2FuYXJ5LWJ5LWhhbmQ="}]`), "field-changed", "data.pass"},
		{patch("networkpolicy/db", `[{"op":"replace","path":"/spec/ingress/0/from/0","value":{"podSelector":{}}}]`), "", ""},
	}
	eachHelm(t, func(s *lab.Scenario) {
		s.Install(awkward)
		s.Check("--verbose").Is(0)
		s.Kubectl("rollout", "restart", "statefulset/db")
		s.Check("--verbose").Is(0).Says("a restart was asked for")
		for _, edit := range edits {
			s.Kubectl(edit.kubectl...)
			result := s.Check()
			if edit.code == "" {
				result.Is(1, "field-added", "field-changed").At("field-changed", "spec.ingress[0].from[0].namespaceSelector")
				break
			}
			s.Mend(result.Is(1, edit.code).At(edit.code, edit.path).Omits("canary", "Y2FuYXJ5"), edit.code)
			s.Check().Is(0)
		}
		s.Kubectl("delete", "networkpolicy/db")
		// No remedy may leave a conflict behind. The aggregated role is one for Helm 4 by itself.
		next, _, _ := strings.Cut(awkward, "apiVersion: rbac")
		s.Install(strings.Replace(next, "cpu: 1.5", "cpu: 3", 1))
	})
}

func TestMissingObjectsAndAddedMetadata(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 2,", "") + configMap("web", "  a: b"))
	s.Kubectl("label", "deployment/web", "team=x")
	labelled := s.Check().Is(0, "metadata-added").At("metadata-added", "metadata.labels.team").Says("kubectl-label")
	s.Mend(labelled, "metadata-added")
	s.Check().Is(0)

	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Mend(s.Check().Is(1, "field-changed").At("field-changed", "spec.replicas"), "field-changed")
	s.Kubectl("delete", "configmap/web")
	s.Mend(s.Check().Is(1, "object-missing"), "object-missing")
	s.Check().Is(0)

	s.Install(workload("Deployment", "web", "", "") + configMap("web", "  a: b"))
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Mend(s.Check().Is(1, "field-added").At("field-added", "spec.replicas"), "field-added")
	s.Check().Is(0)

	// Whoever creates an object comes to own the server's defaults in it.
	s.Kubectl("delete", "deployment/web")
	s.Kubectl("apply", "-f", s.File("manifest.yaml", s.RunHelm("get", "manifest", "app")))
	s.Check().Is(0)

	lab.Must(t, cluster.ApplyAs("some-operator", s.Namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, finalizers: [example.test/hold]}, data: {c: d}}"))
	s.Check().Is(0, "field-added").At("field-added", "data.c").Says("some-operator")
}

func TestLeftoversOfEarlierRevisions(t *testing.T) {
	s := scenario(t)
	secret := func(keys string) string {
		return "---\n{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {" + keys + "}}\n"
	}
	const keep = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}\n"
	s.Install(secret("a: canary-a, b: canary-b") + keep + workload("Deployment", "web", "replicas: 1, revisionHistoryLimit: 10,", "dnsPolicy: ClusterFirst,"))
	web := workload("Deployment", "web", "", "")
	s.Install(secret("a: canary-a") + web)
	s.Mend(s.Check("--verbose").Is(1, "field-left-over").At("field-left-over", "data.b").Omits("canary").Says("helm.sh/resource-policy keeps it"), "field-left-over")
	s.Check().Is(0)

	// Helm diffs against the last deployed revision, so what a failed one made stays.
	half := secret("a: canary-a") + configMap("stray", "  a: b") + workload("Deployment", "web", "minReadySeconds: 1,", "") + workload("StatefulSet", "bad", "replicas: -1,", "")
	if _, err := s.TryHelm("upgrade", "app", s.ChartOf(half)); err == nil {
		t.Fatal("the upgrade succeeded")
	}
	s.Install(secret("a: canary-a") + web)
	result := s.Check()
	if len(result.Paths("field-left-over")) == 0 {
		// Helm stopped at the invalid object before it reached the Deployment.
		s.Kubectl("patch", "deployment/web", "--field-manager=helm", "-p", `{"spec":{"minReadySeconds":1}}`)
		result = s.Check()
	}
	result.Is(1, "field-left-over", "object-left-over").At("field-left-over", "spec.minReadySeconds").Says("ConfigMap/" + s.Namespace + "/stray is left over from revision 3")
	s.Mend(result, "object-left-over")
	s.Mend(result, "field-left-over")
	s.Check().Is(0)
}

func TestCustomResourcesAreJudgedByTheirSchema(t *testing.T) {
	eachHelm(t, func(s *lab.Scenario) {
		defineWidgets(s)
		const widget = `{apiVersion: $NS.example.test/v1, kind: Widget, metadata: {name: w}, spec: {max: 5, cpu: "0.1", renew: 2160h, enabled: false,
  extra: {resources: {limits: {cpu: 0.5}}}, parts: [{id: a}, {id: b, size: 2}]}}`
		s.Install(widget)
		s.Check("--verbose").Is(0).Says("reports no Ready or Available condition")
		s.Kubectl("patch", "widgets."+s.Namespace+".example.test/w", "--field-manager=widget-operator", "--type=merge", "-p",
			`{"metadata":{"finalizers":["example.test/widget"]},"spec":{"cpu":"100m","renew":"2160h0m0s","enabled":null,"extra":{"resources":{"limits":{"cpu":"500m"}}},"parts":[{"id":"b","size":2},{"id":"a"}]}}`)
		s.Check().Is(0)
		s.Kubectl(patch("widgets."+s.Namespace+".example.test/w", `[{"op":"replace","path":"/spec/max","value":9},{"op":"replace","path":"/spec/parts/0/size","value":3},{"op":"add","path":"/spec/parts/-","value":{"id":"c"}}]`)...)
		result := s.Check().Is(1, "field-added", "field-changed").At("field-changed", "spec.max", "spec.parts[id=b].size").At("field-added", "spec.parts[id=c]")
		// After a server-side apply the declared fields are put back by Helm, and only the added one is patched.
		if strings.Contains(result.Finding("field-added").Remedy, "Run it before") {
			s.Mend(result, "field-added")
		}
		s.Mend(result, "field-changed")
		s.Check().Is(0)
	})
}

func TestWhatHelmAcceptsIsAccepted(t *testing.T) {
	s := scenario(t)
	defineWidgets(s)
	s.Install(`
{apiVersion: $NS.example.test/v1, kind: Widget, metadata: {name: w}, spec: {version: null, misspelt: 1}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: twice
  labels:
    a: first
    a: second
` + strings.Replace(workload("Deployment", "web", "", "hostUsers: true,"), "name: app,", "name: app, env: [{name: A, value: '1'}, {name: A, value: '2'}],", 1))
	s.Check().Is(0, "duplicate-key", "field-not-in-schema").At("field-not-in-schema", "spec.misspelt")
	s.Install("{apiVersion: v1, kind: ConfigMap, metadata: {name: twice, labels: {a: second}}}")
	s.Check().Is(0)
}

func TestAnAutoscalerExcusesOnlyTheReplicas(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 1,", "") + `---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 3, maxReplicas: 9,
 scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, behavior: {scaleDown: {stabilizationWindowSeconds: 60}},
 metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}},
           {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]}}`)
	s.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=3", "--timeout=60s")
	s.Kubectl(append(patch("hpa/web", `[{"op":"move","from":"/spec/metrics/0","path":"/spec/metrics/-"}]`), "--field-manager=kube-apiserver")...)
	s.Check("--verbose").Is(0).Says("HorizontalPodAutoscaler web sets the replicas")
	s.Kubectl("set", "image", "deployment/web", "app=other")
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Check().Is(1, "field-changed").At("field-changed", "spec.replicas", "spec.template.spec.containers[name=app].image")
}

func TestWhatPlatformsAddToAWebhook(t *testing.T) {
	s := scenario(t)
	s.Install(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
 webhooks: [{name: a.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: "", service: {name: a, namespace: $NS}},
  rules: [{apiGroups: [none.example.test], apiVersions: [v1], operations: [CREATE], resources: [nones]}],
  namespaceSelector: {matchExpressions: [{key: ours, operator: Exists}]}}]}`)
	edit := func(manager, body string) {
		s.Kubectl(append(patch("validatingwebhookconfiguration/"+s.Namespace, body), "--field-manager", manager)...)
	}
	edit("some-injector", `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2E="}]`)
	edit("admissionsenforcer", `[{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions/0","value":{"key":"control-plane","operator":"DoesNotExist"}}]`)
	s.Check("--verbose").Is(0).Says("injects the CA bundle", "the controller admissionsenforcer set it")
	edit("admissionsenforcer", `[{"op":"remove","path":"/webhooks/0/namespaceSelector/matchExpressions/1"}]`)
	s.Check().Is(1, "field-changed")
}

// A mutating webhook changes how every Deployment is judged, so this has a cluster of its own.
func TestWhatAdmissionChangesIsNotDrift(t *testing.T) {
	t.Parallel()
	s := alone(t, "admission")
	digest := strings.Repeat("a", 64)
	var image atomic.Value
	image.Store("example.test/app:1.0@sha256:" + digest)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[
			{"op":"add","path":"/metadata/annotations/checked","value":"yes"},
			{"op":"add","path":"/spec/template/spec/priorityClassName","value":""},
			{"op":"replace","path":"/spec/minReadySeconds","value":1},
			{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"` + image.Load().(string) + `"},
			{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"proxy","image":"proxy:1"}}]`)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	ca := encode(lab.CertificateOf(server))
	s.Objects(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: policy},
 webhooks: [{name: a.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "` + server.URL + `", caBundle: ` + ca + `},
  rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}]}`)
	lab.NextSecond()
	s.Install(workload("Deployment", "web", "replicas: 1, minReadySeconds: 2,", "securityContext: {runAsNonRoot: true},"))
	s.Check("--verbose").Is(0).Says("admission pinned the tag", "MutatingWebhookConfiguration policy")
	s.Kubectl("patch", "deployment/web", "-p", `{"spec":{"minReadySeconds":3,"template":{"spec":{"securityContext":{"runAsNonRoot":null}}}}}`)
	s.Kubectl("scale", "deployment/web", "--replicas", "0")
	s.Check().Is(1, "field-changed").At("field-changed", "spec.minReadySeconds", "spec.replicas", "spec.template.spec.securityContext.runAsNonRoot")

	// The webhook may leave only a digest. A script that does the same is not excused by it.
	s.RunHelm("uninstall", "app", "--wait")
	image.Store("example.test/app@sha256:" + digest)
	s.Install(workload("Deployment", "web", "replicas: 1,", ""))
	s.Check("--verbose").Is(0).Says("admission replaced the tag with a digest")
	s.Check("--kubeconfig", asDocumentedRole(s)).Is(0)
	writeAs(s, "Go-http-client", "deployment/web", pinTo("b"))
	s.Check().Is(1, "field-changed").At("field-changed", "spec.template.spec.containers[name=app].image")

	// A broken aggregated API must not stop the rest either.
	s.Objects(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.broken.example.test},
 spec: {group: broken.example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {name: none, namespace: $NS}}}`)
	lab.NextSecond()
	s.Check().Is(1, "field-changed")
}

func TestIgnoreRules(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 1,", ""))
	s.Kubectl("set", "env", "deployment/web", "A=1", "B=2")
	s.Kubectl("scale", "deployment/web", "--replicas", "2")
	rules := func(text string) lab.Result { return s.Check("--config", s.File("rules.yaml", s.Expand(text))) }
	partly := rules(`ignore:
  - {object: Deployment/$NS/web, path: "spec.template.spec.containers[*].env[name=A]", reason: trial}
  - {code: field-changed, reason: scaled for a sale}`).Is(1, "field-added").Says("Ignored by rule: 2")
	partly.At("field-added", "spec.template.spec.containers[name=app].env[name=B]")
	s.Mend(partly, "field-added")
	rules(`ignore: [{manager: "kubectl*", reason: trial}]`).Is(0)
	rules(`ignore: [{object: Deployment/web, reason: trial, expires: 2020-01-31}]`).Is(1, "field-added", "field-changed", "ignore-rule-expired")
	rules(`ignore: [{manager: "kubectl*", reason: trial}, {path: spec.paused, reason: over}]`).Is(0, "ignore-rule-unused")
	rules(`warnOnly: [live]`).Is(0, "field-added", "field-changed")
}
