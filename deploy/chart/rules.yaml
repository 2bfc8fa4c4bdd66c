# Alerts about the monitor itself. Scrape it as job="whoasked", with honor_labels.
groups:
  - name: whoasked
    rules:
      - alert: WhoaskedBlind
        expr: |
          label_replace(up{job="whoasked"} == 0, "cause", "it does not answer", "", "")
          or label_replace(absent(up{job="whoasked"}), "cause", "none is scraped", "", "")
          or label_replace(time() - whoasked_last_poll_timestamp_seconds > 120, "cause", "its capture has stalled", "", "")
          or label_replace(whoasked_kubernetes_up == 0, "cause", "it cannot list pods", "", "")
          or label_replace(whoasked_capture_stopped > 0, "cause", "it cannot write its store", "", "")
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The monitor is blind: {{ $labels.cause }}."
      - alert: WhoaskedPodUncovered
        expr: whoasked_uncovered_pod == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The monitor cannot see into {{ $labels.namespace }}/{{ $labels.pod }}: {{ $labels.reason }}."
      # A late attach follows each upgrade, and unread TLS each `git fetch` by an unknown library.
      - alert: WhoaskedLosingEvidence
        expr: increase(whoasked_gaps_total{kind!~"late_attach|unread_tls"}[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The monitor keeps recording gaps of the kind {{ $labels.kind }}."
      - alert: WhoaskedConfigRejected
        expr: whoasked_config_valid == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The monitor rejected its ConfigMap and keeps the one before. Its log says why.
      - alert: WhoaskedAlertsUndelivered
        expr: whoasked_delivery_backlog > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Alerts are waiting for the sink {{ $labels.sink }}."
      - alert: WhoaskedUploadsFailing
        expr: whoasked_upload_backlog_bytes > 0 unless increase(whoasked_uploaded_bytes_total[10m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Captures are not reaching the bucket, and would be lost with the node.
      - alert: WhoaskedAlertsLate
        expr: histogram_quantile(0.9, rate(whoasked_alert_latency_seconds_bucket[30m])) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of alerts take more than 10 s. The monitor may be short of CPU.
