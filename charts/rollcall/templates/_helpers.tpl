{{- define "rollcall.name" -}}
{{- ternary .Release.Name (printf "%s-rollcall" .Release.Name) (contains "rollcall" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Objects outside the release's namespace must not collide with those of a release of the same name. */}}
{{- define "rollcall.globalName" -}}
{{ include "rollcall.name" . }}:{{ .Release.Namespace }}
{{- end -}}

{{- define "rollcall.selector" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rollcall.labels" -}}
{{ include "rollcall.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "rollcall.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "rollcall.name" .) }}
{{- else -}}
{{ required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "rollcall.targets" -}}
{{- if not .Values.targets }}{{ fail "targets must list at least one target" }}{{ end -}}
{{- range .Values.targets -}}
{{- if contains "://" (toString .notifyUrl) -}}
{{- fail (printf "the notifyUrl of target %v is a secret, and targets are kept in a ConfigMap; put it in existingSecret under a key such as ROLLCALL_NOTIFY_URL_TEAM, and write notifyUrl: $ROLLCALL_NOTIFY_URL_TEAM" .name) -}}
{{- end -}}
{{- end -}}
{{ dict "version" 1 "poll" .Values.poll "interval" .Values.interval "targets" .Values.targets | toYaml }}
{{- end -}}
