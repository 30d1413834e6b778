apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rollcall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollcall.labels" . | nindent 4 }}
spec:
  # A second copy is safe, as during an upgrade, but would only repeat the work.
  replicas: 1
  selector:
    matchLabels: {{- include "rollcall.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/targets: {{ include "rollcall.targets" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "rollcall.serviceAccount" . | quote }}
      # A Service's variables would start with ROLLCALL_, as settings do.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: rollcall
          image: {{ printf "%s:%v" (required "image.repository is required" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --targets=/etc/rollcall/targets.yaml
            - --listen=:8080
            {{- if .Values.existingSecret }}
            - --secrets-dir=/var/run/rollcall
            {{- end }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            - {name: XDG_CACHE_HOME, value: /tmp/cache}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: targets, mountPath: /etc/rollcall, readOnly: true}
            - {name: cache, mountPath: /tmp}
            {{- if .Values.existingSecret }}
            - {name: secrets, mountPath: /var/run/rollcall, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: targets
          configMap: {name: {{ include "rollcall.name" . }}}
        - name: cache
          emptyDir: {sizeLimit: {{ .Values.cacheSize }}}
        {{- with .Values.existingSecret }}
        - name: secrets
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
