{{- with .Values.rbac }}
{{- if .create }}
{{- if and .allNamespaces .namespaces }}{{ fail "set rbac.namespaces or rbac.allNamespaces, not both" }}{{ end }}
{{- $namespaced := concat (include "rollcall.namespacedResources" $ | fromYamlArray) .extraResources }}
{{- $everywhere := .extraClusterResources }}
{{- if .clusterScoped }}
{{- $everywhere = concat (include "rollcall.clusterResources" $ | fromYamlArray) $everywhere }}
{{- end }}
{{- if .allNamespaces }}
{{- $everywhere = concat $namespaced $everywhere }}
{{- else }}
{{- range .namespaces | default (list $.Release.Namespace) | uniq }}
{{- include "rollcall.grant" (dict "root" $ "namespace" (required "rbac.namespaces has an empty name" .) "resources" $namespaced) }}
{{- end }}
{{- end }}
{{- if $everywhere }}
{{- include "rollcall.grant" (dict "root" $ "resources" $everywhere) }}
{{- end }}
{{- end }}
{{- end }}
