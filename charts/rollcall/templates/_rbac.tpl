{{/* What rollcall itself reads, and the kinds that most charts make. */}}
{{- define "rollcall.namespacedResources" -}}
- {apiGroups: [""], resources: [secrets, configmaps, pods, events, services, serviceaccounts, persistentvolumeclaims]}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers]}
- {apiGroups: [keda.sh], resources: [scaledobjects]}
- {apiGroups: [flagger.app], resources: [canaries]}
- {apiGroups: [argoproj.io], resources: [rollouts]}
- {apiGroups: [batch], resources: [jobs, cronjobs]}
- {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies]}
- {apiGroups: [policy], resources: [poddisruptionbudgets]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings]}
{{- end -}}

{{- define "rollcall.clusterResources" -}}
- {apiGroups: [""], resources: [nodes, namespaces, persistentvolumes]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses]}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses, servicecidrs]}
- {apiGroups: [karpenter.sh], resources: [nodepools]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, validatingwebhookconfigurations]
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices]}
{{- end -}}

{{/* A role and its binding: in a namespace if one is given, else cluster-wide. No value can add a verb. */}}
{{- define "rollcall.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "rollcall.globalName" .root | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "rollcall.labels" .root | nindent 4 }}
rules:
  {{- range .resources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "rollcall.globalName" .root | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "rollcall.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "rollcall.globalName" .root | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rollcall.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
