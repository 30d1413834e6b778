{{- if and .Values.monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rollcall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "rollcall.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "rollcall.selector" . | nindent 6 }}
  endpoints: [{port: http}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rollcall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "rollcall.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
