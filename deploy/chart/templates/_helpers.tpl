{{- define "whoasked.name" -}}
{{- ternary .Release.Name (printf "%s-whoasked" .Release.Name) (contains "whoasked" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "whoasked.labels" -}}
app.kubernetes.io/name: whoasked
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "whoasked.metadata" -}}
name: {{ include "whoasked.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "whoasked.labels" . | nindent 2 }}
{{- end }}

{{/* YAML reads a bare `off` as false. */}}
{{- define "whoasked.severity" -}}
{{ .severity | default "off" }}
{{- end }}
