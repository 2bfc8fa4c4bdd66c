# promtool test rules rules.test.yaml
rule_files: [chart/rules.yaml]
tests:
  - name: a healthy monitor
    interval: 1m
    input_series:
      - { series: 'up{job="whoasked"}', values: 1x30 }
      - { series: 'whoasked_last_poll_timestamp_seconds', values: 0+60x30 }
      - { series: 'whoasked_kubernetes_up', values: 1x30 }
      - { series: 'whoasked_capture_stopped', values: 0x30 }
    alert_rule_test:
      - { eval_time: 20m, alertname: WhoaskedBlind }

  - name: a restart is quiet, and a monitor that stays down is not
    interval: 1m
    input_series:
      - { series: 'up{job="whoasked"}', values: 1 0 0 1 0x20 }
    alert_rule_test:
      - { eval_time: 7m, alertname: WhoaskedBlind }
      - eval_time: 10m
        alertname: WhoaskedBlind
        exp_alerts:
          - exp_labels: { job: whoasked, severity: critical, cause: it does not answer }
            exp_annotations:
              summary: "The monitor is blind: it does not answer."

  - name: no monitor
    interval: 1m
    input_series: []
    alert_rule_test:
      - { eval_time: 4m, alertname: WhoaskedBlind }
      - eval_time: 6m
        alertname: WhoaskedBlind
        exp_alerts:
          - exp_labels: { job: whoasked, severity: critical, cause: none is scraped }
            exp_annotations:
              summary: "The monitor is blind: none is scraped."

  - name: a stalled capture
    interval: 1m
    input_series:
      - { series: 'up{job="whoasked"}', values: 1x30 }
      - { series: 'whoasked_last_poll_timestamp_seconds', values: 0x30 }
    alert_rule_test:
      - { eval_time: 6m, alertname: WhoaskedBlind }
      - eval_time: 9m
        alertname: WhoaskedBlind
        exp_alerts:
          - exp_labels: { severity: critical, cause: its capture has stalled }
            exp_annotations:
              summary: "The monitor is blind: its capture has stalled."

  - name: no API server
    interval: 1m
    input_series:
      - { series: 'up{job="whoasked"}', values: 1x30 }
      - { series: 'whoasked_kubernetes_up', values: 0x30 }
    alert_rule_test:
      - { eval_time: 4m, alertname: WhoaskedBlind }
      - eval_time: 6m
        alertname: WhoaskedBlind
        exp_alerts:
          - exp_labels: { severity: critical, cause: it cannot list pods }
            exp_annotations:
              summary: "The monitor is blind: it cannot list pods."

  - name: a full disk
    interval: 1m
    input_series:
      - { series: 'up{job="whoasked"}', values: 1x30 }
      - { series: 'whoasked_capture_stopped', values: 2x30 }
    alert_rule_test:
      - { eval_time: 4m, alertname: WhoaskedBlind }
      - eval_time: 6m
        alertname: WhoaskedBlind
        exp_alerts:
          - exp_labels: { severity: critical, cause: it cannot write its store }
            exp_annotations:
              summary: "The monitor is blind: it cannot write its store."

  - name: a gVisor pod
    interval: 1m
    input_series:
      - { series: 'whoasked_uncovered_pod{namespace="a",pod="b",reason="gvisor"}', values: 1x30 }
    alert_rule_test:
      - { eval_time: 1m, alertname: WhoaskedPodUncovered }
      - eval_time: 3m
        alertname: WhoaskedPodUncovered
        exp_alerts:
          - exp_labels: { severity: warning, namespace: a, pod: b, reason: gvisor }
            exp_annotations:
              summary: "The monitor cannot see into a/b: gvisor."

  - name: steady loss, but not one loss or late attaches
    interval: 1m
    input_series:
      - { series: 'whoasked_gaps_total{kind="kernel_events"}', values: 0+1x30 }
      - { series: 'whoasked_gaps_total{kind="conversation"}', values: 0 1x30 }
      - { series: 'whoasked_gaps_total{kind="late_attach"}', values: 0+1x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: WhoaskedLosingEvidence }
      - eval_time: 20m
        alertname: WhoaskedLosingEvidence
        exp_alerts:
          - exp_labels: { severity: warning, kind: kernel_events }
            exp_annotations:
              summary: "The monitor keeps recording gaps of the kind kernel_events."

  - name: a bad policy
    interval: 1m
    input_series:
      - { series: 'whoasked_config_valid', values: 1 0x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: WhoaskedConfigRejected }
      - eval_time: 4m
        alertname: WhoaskedConfigRejected
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "The monitor rejected its ConfigMap and keeps the one before. Its log says why."

  - name: a sink that is down
    interval: 1m
    input_series:
      - { series: 'whoasked_delivery_backlog{sink="webhook"}', values: 1x30 }
      - { series: 'whoasked_delivery_backlog{sink="event"}', values: 1 0x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: WhoaskedAlertsUndelivered }
      - eval_time: 11m
        alertname: WhoaskedAlertsUndelivered
        exp_alerts:
          - exp_labels: { severity: critical, sink: webhook }
            exp_annotations:
              summary: "Alerts are waiting for the sink webhook."

  - name: a busy bucket is quiet until its uploads stop
    interval: 1m
    input_series:
      - { series: 'whoasked_upload_backlog_bytes', values: 3x60 }
      - { series: 'whoasked_uploaded_bytes_total', values: 0+5x20 100x40 }
    alert_rule_test:
      - { eval_time: 25m, alertname: WhoaskedUploadsFailing }
      - eval_time: 45m
        alertname: WhoaskedUploadsFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Captures are not reaching the bucket, and would be lost with the node."

  - name: late alerts
    interval: 1m
    input_series:
      - { series: 'whoasked_alert_latency_seconds_bucket{le="10"}', values: 0+1x30 }
      - { series: 'whoasked_alert_latency_seconds_bucket{le="60"}', values: 0+2x30 }
      - { series: 'whoasked_alert_latency_seconds_bucket{le="+Inf"}', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: WhoaskedAlertsLate }
      - eval_time: 20m
        alertname: WhoaskedAlertsLate
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Over a tenth of alerts take more than 10 s. The monitor may be short of CPU."
