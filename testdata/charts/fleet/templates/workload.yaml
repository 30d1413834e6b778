apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  replicas: 2
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: app
          image: {{ .Values.image }}
          args: [--port=8080]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: {{ .Release.Name }} }
            - secretRef: {name: {{ .Release.Name }} }
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          readinessProbe:
            httpGet: {path: /ready, port: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
