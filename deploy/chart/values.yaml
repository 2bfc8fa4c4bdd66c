image:
  # No image is published: build one with `cargo xtask image` and push it to your registry.
  repository: localhost/whoasked
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

watch:
  # All namespaces if empty.
  namespaces: []
  # In kubectl's syntax.
  selector: whoasked.io/watch=true
  # The pod labels that alerts carry, such as your tenant's.
  labels: []

# For the first week: alerts go only to the monitor's log, the store and the bucket.
recordOnly: false

# What becomes of an L3 touch that would alert. observe: it runs. deny: it is refused. ask: it waits
# for `kubectl exec MONITOR_POD -- whoasked approve ID`, or for the API below.
mode: observe

approvals:
  # Then a request is denied.
  timeoutSeconds: 120
  # What `printf %s "$TOKEN" | sha256sum` prints. It switches the API on, in each monitor's pod.
  tokenSha256: ""
  # No watched pod can connect to this port, at any address.
  port: 9478

# Adds to the built-in policy and to notGrantable. A change applies without a restart.
policy: {}

# No prompt can grant these: whoever types it is your customer, and the keys are yours.
notGrantable:
  - name: pod-identity
    kind: credential-store
    path: /var/run/secrets/**
    except: ["/var/run/secrets/kubernetes.io/serviceaccount/**/{ca.crt,namespace}"]
  - name: agent-keys
    kind: credential-store
    paths:
      - ~/.codex/{auth.json,.credentials.json}
      - ~/.claude/.credentials.json
      - ~/.{gemini,qwen}/{oauth_creds.json,mcp-oauth-tokens.json}
      - ~/.local/share/opencode/{auth,mcp-auth}.json
      - ~/.config/github-copilot/{apps,hosts}.json
    clients: [codex, claude, gemini, qwen, opencode, copilot]

# More files for the ConfigMap, by name: NAME.{recipe,traffic,authorship,processes}.yaml.
files: {}

# severity is the least that a sink gets: medium (every alert), high, critical or off.
# text says whether it gets customers' prompts and commands.
sinks:
  stdout: { severity: medium, text: true }
  events: { severity: medium }
  alertmanager:
    # One for each replica, such as http://alertmanager-0.alertmanager.monitoring:9093.
    urls: []
    severity: medium
    text: false
  webhook:
    # A Secret whose key `url` holds the address.
    secret: ""
    # json or slack.
    format: json
    severity: medium
    text: false

bucket:
  # s3://BUCKET/PREFIX. Without one, evidence lasts only as long as the node.
  url: ""
  # For a server other than AWS.
  endpoint: ""
  region: us-east-1
  # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""
  uploadEvery: 60s

store:
  # On the node, so that it outlives the monitor's pod.
  hostPath: /var/lib/whoasked
  maxSize: 2GiB
  # For each watched pod.
  quota: 256MiB
  maxAge: 30d

metrics:
  port: 9477
  # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  operator:
    enabled: false
    labels: {}

resources:
  requests: { cpu: 100m, memory: 384Mi }
  # No CPU limit: a throttled monitor falls behind the kernel and loses events.
  limits: { memory: 1Gi }

# Evicting the monitor must not be a way to blind it.
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
# Sandbox nodes are often tainted.
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}

# Given SYS_ADMIN and SYS_PTRACE, containerd's default allows bpf, perf_event_open and pidfd_getfd.
seccompProfile: { type: RuntimeDefault }

# For what the values above leave out, such as a private CA.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
