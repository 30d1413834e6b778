apiVersion: v1
kind: Service
metadata:
  name: {{ include "rollcall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollcall.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "rollcall.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
