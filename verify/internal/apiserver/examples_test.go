package apiserver_test

import (
	"strings"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

// example is an object that breaks one rule at a path, or none if the path is empty.
type example struct{ manifest, path string }

const (
	podsYAML = `{metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1"}]}}`
	inPod    = "spec.template.spec."
	inApp    = inPod + "containers[0]."
)

func object(apiVersion, kind, rest string) string {
	return et.With("{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: web}}", "{"+rest+"}")
}

func workloadOf(kind, spec string) string {
	return et.With(object("apps/v1", kind, "spec: {selector: {matchLabels: {app: web}}, template: "+podsYAML+"}"), "spec: {"+spec+"}")
}

func withPod(spec string) string { return workloadOf("Deployment", "template: {spec: {"+spec+"}}") }

func withContainer(fields string) string { return withPod("containers: [{name: app, " + fields + "}]") }

func serviceOf(spec string) string {
	if !strings.Contains(spec, "ports:") {
		spec += ", ports: [{port: 80}]"
	}
	return object("v1", "Service", "spec: {"+spec+"}")
}

func ingressOf(rule string) string {
	return object("networking.k8s.io/v1", "Ingress", "spec: {rules: [{"+rule+"}]}")
}

func pathOf(fields string) string {
	return ingressOf("http: {paths: [" + et.With("{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}", "{"+fields+"}") + "]}")
}

func autoscalerOf(spec string) string {
	return object("autoscaling/v2", "HorizontalPodAutoscaler",
		"spec: "+et.With("{scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3}", "{"+spec+"}"))
}

func cronJobOf(schedule, policy string) string {
	template := et.With(podsYAML, "spec: {restartPolicy: "+policy+"}")
	return object("batch/v1", "CronJob", "spec: {schedule: '"+schedule+"', jobTemplate: {spec: {template: "+template+"}}}")
}

func affinityOf(kind, when, term string) string {
	return withPod("affinity: {" + kind + ": {" + when + "DuringSchedulingIgnoredDuringExecution: " + term + "}}")
}

const (
	requiredNodes  = inPod + "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	rbacVersion    = "rbac.authorization.k8s.io/v1"
	networkVersion = "networking.k8s.io/v1"
	webhookYAML    = "webhooks: [{name: a.example.test, sideEffects: None, admissionReviewVersions: [v1], " +
		"clientConfig: {url: 'https://a.example.test'}, timeoutSeconds: 31}]"
)

// ruleExamples has an example for each row of the table of rules.
var ruleExamples = []example{
	{withPod(""), ""},
	{workloadOf("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"), ""},
	{withContainer("env: [{name: A, value: a}, {name: A, value: b}], readinessProbe: {httpGet: {port: http}, successThreshold: 2}"), ""},
	{withPod("tolerations: [{operator: Exists}], volumes: [{name: scratch}]"), ""},
	{serviceOf("clusterIP: None, ports: null"), ""},
	{serviceOf("ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]"), ""},
	{pathOf("path: '', pathType: ImplementationSpecific"), ""},
	{cronJobOf("@daily", "Never"), ""},
	{object(rbacVersion, "ClusterRole", "metadata: {name: 'system:Web'}"), ""},
	{workloadOf("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], "+
		"resources: {requests: {storage: 1Gi}}}}], template: {spec: {containers: [{name: app, volumeMounts: [{name: data, mountPath: /a}]}]}}"), ""},

	{object("v1", "ConfigMap", "metadata: {name: Web}"), "metadata.name"},
	{object("v1", "ConfigMap", "metadata: {labels: {version: 1.0+build}}"), "metadata.labels.version"},
	{object("v1", "ConfigMap", "metadata: {annotations: {'a b': c}}"), `metadata.annotations["a b"]`},
	{object("v1", "ConfigMap", "metadata: {annotations: {a: "+strings.Repeat("a", 1<<18)+"}}"), "metadata.annotations"},
	{workloadOf("Deployment", "selector: {matchExpressions: [{key: app, operator: In}]}"), "spec.selector.matchExpressions[0].values"},
	{workloadOf("Deployment", "template: {metadata: {labels: {team: a b}}}"), "spec.template.metadata.labels.team"},

	{withPod("dnsPolicy: None"), inPod + "dnsConfig"},
	{withPod("nodeSelector: {pool: a b}"), inPod + "nodeSelector.pool"},
	{withPod("initContainers: [{name: app, image: a}]"), inPod + "initContainers[0].name"},
	{withPod("initContainers: [{name: a, image: a, livenessProbe: {exec: {command: [a]}}}]"), inPod + "initContainers[0]"},
	{withPod("hostNetwork: true, containers: [{name: app, ports: [{containerPort: 80, hostPort: 81}]}]"), inApp + "ports[0].hostPort"},
	{withContainer("volumeMounts: [{name: none, mountPath: /a}]"), inApp + "volumeMounts[0].name"},
	{withContainer("image: ''"), inApp + "image"},
	{withContainer("livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}"), inApp + "livenessProbe.successThreshold"},
	{withContainer("ports: [{name: a-name-that-is-too-long, containerPort: 80}]"), inApp + "ports[0].name"},
	{withContainer("env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), inApp + "env[0]"},
	{withContainer("env: [{name: A, valueFrom: {}}]"), inApp + "env[0].valueFrom"},
	{withContainer("env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.name}}}]"), inApp + "env[0].valueFrom.fieldRef.fieldPath"},
	{withContainer("env: [{name: A, valueFrom: {configMapKeyRef: {name: a}}}]"), inApp + "env[0].valueFrom.configMapKeyRef.key"},
	{withContainer("env: [{name: A, valueFrom: {secretKeyRef: {key: a}}}]"), inApp + "env[0].valueFrom.secretKeyRef.name"},
	{withContainer("envFrom: [{secretRef: {}}]"), inApp + "envFrom[0].secretRef.name"},
	{withPod("volumes: [{name: a, emptyDir: {}, secret: {secretName: a}}]"), inPod + "volumes[0]"},
	{withPod("volumes: [{name: a, configMap: {name: a, defaultMode: 755}}]"), inPod + "volumes[0].configMap.defaultMode"},
	{withPod("volumes: [{name: a, configMap: {name: a, items: [{key: a, path: /a}]}}]"), inPod + "volumes[0].configMap.items[0].path"},
	{withPod("volumes: [{name: a}], containers: [{name: app, volumeMounts: [{name: a}]}]"), inApp + "volumeMounts[0].mountPath"},
	{withContainer("resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}"), inApp + "resources.requests.memory"},
	{withContainer("resources: {limits: {mem: 1Gi}}"), inApp + "resources.limits.mem"},
	{withContainer("readinessProbe: {httpGet: {port: 80}, exec: {command: [a]}}"), inApp + "readinessProbe"},
	{withContainer("readinessProbe: {httpGet: {port: '80'}}"), inApp + "readinessProbe.httpGet.port"},
	{withContainer("readinessProbe: {tcpSocket: {}}"), inApp + "readinessProbe.tcpSocket.port"},
	{withContainer("lifecycle: {preStop: {}}"), inApp + "lifecycle.preStop"},
	{withContainer("securityContext: {privileged: true, allowPrivilegeEscalation: false}"), inApp + "securityContext.allowPrivilegeEscalation"},
	{withPod("securityContext: {fsGroup: -1}"), inPod + "securityContext.fsGroup"},
	{withPod("securityContext: {seccompProfile: {type: Localhost}}"), inPod + "securityContext.seccompProfile.localhostProfile"},
	{withPod("hostAliases: [{ip: db, hostnames: [db]}]"), inPod + "hostAliases[0].ip"},

	{withPod("tolerations: [{key: a, operator: Exists, value: b}]"), inPod + "tolerations[0].value"},
	{affinityOf("nodeAffinity", "required", "{nodeSelectorTerms: []}"), requiredNodes},
	{affinityOf("nodeAffinity", "required", "{nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}"),
		requiredNodes + "[0].matchExpressions[0].values"},
	{affinityOf("nodeAffinity", "preferred", "[{preference: {}}]"),
		inPod + "affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight"},
	{affinityOf("podAffinity", "preferred", "[{weight: 101, podAffinityTerm: {topologyKey: a}}]"),
		inPod + "affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight"},
	{affinityOf("podAffinity", "required", "[{}]"), inPod + "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey"},
	{withPod("topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}]"), inPod + "topologySpreadConstraints[0].maxSkew"},

	{workloadOf("Deployment", "template: {metadata: {labels: {app: other}}}"), "spec.template.metadata.labels"},
	{workloadOf("Deployment", "strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}"), "spec.strategy.rollingUpdate"},
	{workloadOf("Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}"), "spec.strategy.rollingUpdate.maxUnavailable"},
	{workloadOf("Deployment", "minReadySeconds: 600"), "spec.progressDeadlineSeconds"},
	{workloadOf("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}"), "spec.updateStrategy.rollingUpdate.maxSurge"},
	{workloadOf("StatefulSet", "updateStrategy: {type: OnDelete, rollingUpdate: {partition: 0}}"), "spec.updateStrategy.rollingUpdate"},
	{object("batch/v1", "Job", "metadata: {name: "+strings.Repeat("a", 64)+"}, spec: {template: "+et.With(podsYAML, "spec: {restartPolicy: Never}")+"}"),
		"metadata.name"},
	{cronJobOf("@daily", "Always"), "spec.jobTemplate.spec.template.spec.restartPolicy"},
	{cronJobOf("0 0 * * * *", "Never"), "spec.schedule"},
	{object("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1, maxUnavailable: 1}"), "spec"},
	{object("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: '1'}"), "spec.minAvailable"},
	{autoscalerOf("minReplicas: 4"), "spec.maxReplicas"},
	{autoscalerOf("metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization}}}]"), "spec.metrics[0].resource.target"},
	{autoscalerOf("behavior: {scaleUp: {policies: [{type: Pods, value: 1}]}}"), "spec.behavior.scaleUp.policies[0].periodSeconds"},

	{serviceOf("ports: [{name: a, port: 80}, {name: b, port: 80}]"), "spec.ports[1].port"},
	{serviceOf("ports: [{port: 80, nodePort: 30080}]"), "spec.ports[0].nodePort"},
	{serviceOf("ports: [{port: 80, targetPort: '8080'}]"), "spec.ports[0].targetPort"},
	{serviceOf("externalTrafficPolicy: Local"), "spec.externalTrafficPolicy"},
	{serviceOf("type: LoadBalancer, clusterIP: None"), "spec.clusterIP"},
	{serviceOf("type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.1]"), "spec.loadBalancerSourceRanges[0]"},
	{object(networkVersion, "Ingress", "spec: {}"), "spec"},
	{ingressOf("host: 'https://example.test'"), "spec.rules[0].host"},
	{pathOf("path: api"), "spec.rules[0].http.paths[0].path"},
	{pathOf("backend: {service: {port: {name: http}}}"), "spec.rules[0].http.paths[0].backend.service.port"},
	{object(networkVersion, "NetworkPolicy", "spec: {ingress: [{from: [{}]}]}"), "spec.ingress[0].from[0]"},
	{object(networkVersion, "NetworkPolicy", "spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.1}}]}]}"), "spec.egress[0].to[0].ipBlock.cidr"},

	{object("v1", "ConfigMap", "data: {a/b: c}"), `data["a/b"]`},
	{object("v1", "Secret", "type: kubernetes.io/tls, stringData: {tls.crt: a}"), `data["tls.key"]`},
	{object("v1", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: 1Gi}}}"), "spec.accessModes"},
	{object(rbacVersion, "Role", "rules: [{resources: [pods], verbs: [get]}]"), "rules[0].apiGroups"},
	{object(rbacVersion, "RoleBinding", "roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount}]"), "subjects[0].name"},
	{object(rbacVersion, "ClusterRoleBinding", "roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, name: a}]"),
		"subjects[0].namespace"},
	{object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", webhookYAML), "webhooks[0].timeoutSeconds"},
	{object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhookYAML), "webhooks[0].timeoutSeconds"},
}
