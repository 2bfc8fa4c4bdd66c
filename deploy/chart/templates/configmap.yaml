{{- $policy := deepCopy (.Values.policy | default dict) }}
{{- $sensitive := $policy.sensitive | default list }}
{{- range .Values.notGrantable }}
{{- $sensitive = append $sensitive (set (deepCopy .) "grantable" false) }}
{{- end }}
{{- $_ := set $policy "sensitive" $sensitive -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whoasked.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml $policy | nindent 4 }}
  {{- range $name, $text := .Values.files }}
  {{- if not (regexMatch "\\.(recipe|traffic|authorship)\\.yaml$" $name) }}
  {{- fail (printf "files: %s would be ignored: name it NAME.recipe.yaml, NAME.traffic.yaml or NAME.authorship.yaml" $name) }}
  {{- end }}
  {{ $name }}: {{ quote $text }}
  {{- end }}
