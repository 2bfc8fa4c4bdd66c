{{- $sinks := .Values.sinks -}}
{{- if not (has .Values.mode (list "observe" "deny" "ask")) }}
{{- fail "mode must be observe, deny or ask" }}
{{- end }}
{{- $hasApi := and .Values.approvals.tokenSha256 (ne .Values.mode "observe") -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "whoasked.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "whoasked.labels" . | nindent 6 }}
  updateStrategy:
    # The store has one writer, so the old pod ends before the new one starts.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    metadata:
      labels:
        {{- include "whoasked.labels" . | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.metrics.port }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "whoasked.name" . }}
      # To find a watched process in /proc, and through it the binaries in its image.
      hostPID: true
      enableServiceLinks: false
      # Time for the last upload.
      terminationGracePeriodSeconds: 60
      priorityClassName: {{ quote .Values.priorityClassName }}
      {{- range $key, $value := dict "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity "imagePullSecrets" .Values.image.pullSecrets }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: whoasked
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - watch
            - --kubernetes
            - --cgroup-root=/host/cgroup
            - --config=/etc/whoasked
            - --listen=0.0.0.0:{{ .Values.metrics.port }}
            - {{ printf "--selector=%s" .Values.watch.selector | quote }}
            {{- range .Values.watch.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.watch.labels }}
            - --label={{ . }}
            {{- end }}
            - --mode={{ .Values.mode }}
            - --approval-timeout={{ int .Values.approvals.timeoutSeconds }}
            {{- if $hasApi }}
            - --approval-listen=0.0.0.0:{{ .Values.approvals.port }}
            - {{ printf "--approval-token-sha256=%s" .Values.approvals.tokenSha256 | quote }}
            {{- end }}
            - --max-size={{ .Values.store.maxSize }}
            - --quota={{ .Values.store.quota }}
            - --max-age={{ .Values.store.maxAge }}
            {{- if .Values.recordOnly }}
            - --record-only
            {{- end }}
            - --stdout-severity={{ include "whoasked.severity" $sinks.stdout }}
            - --stdout-text={{ $sinks.stdout.text }}
            - --event-severity={{ include "whoasked.severity" $sinks.events }}
            {{- if $sinks.alertmanager.urls }}
            - {{ printf "--alertmanager=%s" (join "," $sinks.alertmanager.urls) | quote }}
            - --alertmanager-severity={{ include "whoasked.severity" $sinks.alertmanager }}
            - --alertmanager-text={{ $sinks.alertmanager.text }}
            {{- end }}
            {{- if $sinks.webhook.secret }}
            - --webhook-format={{ $sinks.webhook.format }}
            - --webhook-severity={{ include "whoasked.severity" $sinks.webhook }}
            - --webhook-text={{ $sinks.webhook.text }}
            {{- end }}
            {{- if .Values.bucket.url }}
            - {{ printf "--bucket=%s" .Values.bucket.url | quote }}
            - --upload-every={{ .Values.bucket.uploadEvery }}
            {{- end }}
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
            {{- with $sinks.webhook.secret }}
            - name: WHOASKED_WEBHOOK
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: url } }
            {{- end }}
            {{- if .Values.bucket.url }}
            - name: AWS_REGION
              value: {{ quote .Values.bucket.region }}
            {{- with .Values.bucket.endpoint }}
            - name: AWS_ENDPOINT_URL
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if .Values.bucket.url }}
          envFrom:
            - secretRef:
                name: {{ required "bucket.secret must name the Secret that holds the bucket's keys" .Values.bucket.secret | quote }}
          {{- end }}
          ports:
            - { name: metrics, containerPort: {{ .Values.metrics.port }} }
            {{- if $hasApi }}
            - { name: approvals, containerPort: {{ .Values.approvals.port }} }
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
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
              {{- toYaml .Values.seccompProfile | nindent 14 }}
            # The runtimes' default profiles keep one container from looking into another.
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
          volumeMounts:
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
            - { name: config, mountPath: /etc/whoasked, readOnly: true }
            - { name: store, mountPath: /var/lib/whoasked }
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # To see a pod's cgroup appear before its first process starts, and to scope the probes by it.
        - name: cgroup
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: config
          configMap: { name: {{ include "whoasked.name" . }} }
        # Captures and undelivered alerts outlive the monitor's pod.
        - name: store
          hostPath: { path: {{ quote .Values.store.hostPath }}, type: DirectoryOrCreate }
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
