apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rollcall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollcall.labels" . | nindent 4 }}
data:
  targets.yaml: | {{- include "rollcall.targets" . | nindent 4 }}
