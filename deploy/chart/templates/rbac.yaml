apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "whoasked.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "whoasked.name" . }}
  labels:
    {{- include "whoasked.labels" . | nindent 4 }}
rules:
  # To learn which of the node's pods are selected, and their names, labels and images.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # To tell a gVisor or Kata pod, which probes cannot see into, by its class's handler.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  {{- if and (not .Values.recordOnly) (ne (include "whoasked.severity" .Values.sinks.events) "off") }}
  # To put an alert on its pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "whoasked.name" . }}
  labels:
    {{- include "whoasked.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "whoasked.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "whoasked.name" . }}
    namespace: {{ .Release.Namespace | quote }}
