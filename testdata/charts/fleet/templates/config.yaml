apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" (merge (dict "Suffix" "-dashboard") .) | nindent 2 }}
data:
  title: {{ .Release.Name }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "metadata" . | nindent 2 }}
stringData:
  SIGNING_KEY: not-a-real-key
