# Generated from the chart's defaults by `cargo xtask manifest`. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: whoasked
  labels:
    # Pod Security's other levels allow neither hostPID, a host path nor SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
---
# Source: whoasked/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: whoasked
  namespace: "whoasked"
  labels:
    app.kubernetes.io/name: whoasked
    app.kubernetes.io/instance: "whoasked"
---
# Source: whoasked/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: whoasked
  namespace: "whoasked"
  labels:
    app.kubernetes.io/name: whoasked
    app.kubernetes.io/instance: "whoasked"
data:
  policy.yaml: |
    sensitive:
    - except:
      - /var/run/secrets/kubernetes.io/serviceaccount/**/{ca.crt,namespace}
      grantable: false
      kind: credential-store
      name: pod-identity
      path: /var/run/secrets/**
    - clients:
      - codex
      - claude
      - gemini
      - qwen
      - opencode
      - copilot
      grantable: false
      kind: credential-store
      name: agent-keys
      paths:
      - ~/.codex/{auth.json,.credentials.json}
      - ~/.claude/.credentials.json
      - ~/.{gemini,qwen}/{oauth_creds.json,mcp-oauth-tokens.json}
      - ~/.local/share/opencode/{auth,mcp-auth}.json
      - ~/.config/github-copilot/{apps,hosts}.json

---
# Source: whoasked/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: whoasked
  labels:
    app.kubernetes.io/name: whoasked
    app.kubernetes.io/instance: "whoasked"
rules:
  # To learn which of the node's pods are selected, and their names, labels and images.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # To tell a gVisor or Kata pod, which probes cannot see into, by its class's handler.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  # To put an alert on its pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: whoasked/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: whoasked
  labels:
    app.kubernetes.io/name: whoasked
    app.kubernetes.io/instance: "whoasked"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: whoasked
subjects:
  - kind: ServiceAccount
    name: whoasked
    namespace: "whoasked"

---
# Source: whoasked/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whoasked
  namespace: "whoasked"
  labels:
    app.kubernetes.io/name: whoasked
    app.kubernetes.io/instance: "whoasked"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: whoasked
      app.kubernetes.io/instance: "whoasked"
  updateStrategy:
    # The store has one writer, so the old pod ends before the new one starts.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: whoasked
        app.kubernetes.io/instance: "whoasked"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      serviceAccountName: whoasked
      # To find a watched process in /proc, and through it the binaries in its image.
      hostPID: true
      enableServiceLinks: false
      # Time for the last upload.
      terminationGracePeriodSeconds: 60
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: whoasked
          image: "localhost/whoasked:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - watch
            - --kubernetes
            - --cgroup-root=/host/cgroup
            - --config=/etc/whoasked
            - --listen=0.0.0.0:9477
            - "--selector=whoasked.io/watch=true"
            - --mode=observe
            - --approval-timeout=120
            - --max-size=2GiB
            - --quota=256MiB
            - --max-age=30d
            - --stdout-severity=medium
            - --stdout-text=true
            - --event-severity=medium
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            # A variable, so that `kubectl exec … whoasked show` finds the store too.
            - name: WHOASKED_STORE
              value: /var/lib/whoasked
          ports:
            - { name: metrics, containerPort: 9477 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 384Mi
          securityContext:
            # Only root gets the capabilities that a pod adds.
            runAsUser: 0
            privileged: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # To load and attach probes. BPF and PERFMON do not cover uprobes.
                - SYS_ADMIN
                # To look into other users' processes: their executables, roots and sockets.
                - SYS_PTRACE
                # To read their binaries and instruction files, whatever the mode.
                - DAC_OVERRIDE
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default profiles keep one container from looking into another.
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
          volumeMounts:
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
            - { name: config, mountPath: /etc/whoasked, readOnly: true }
            - { name: store, mountPath: /var/lib/whoasked }
      volumes:
        # To see a pod's cgroup appear before its first process starts, and to scope the probes by it.
        - name: cgroup
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: config
          configMap: { name: whoasked }
        # Captures and undelivered alerts outlive the monitor's pod.
        - name: store
          hostPath: { path: "/var/lib/whoasked", type: DirectoryOrCreate }
