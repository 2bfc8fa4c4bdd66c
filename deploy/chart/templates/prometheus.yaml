{{- if .Values.metrics.operator.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "whoasked.metadata" . | nindent 2 }}
    {{- with .Values.metrics.operator.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The rules expect job="whoasked".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "whoasked.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # A series' namespace and pod are the watched pod's, not the monitor's.
      honorLabels: true
      relabelings:
        - { sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "whoasked.metadata" . | nindent 2 }}
    {{- with .Values.metrics.operator.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "rules.yaml" | trim | nindent 2 }}
{{- end }}
