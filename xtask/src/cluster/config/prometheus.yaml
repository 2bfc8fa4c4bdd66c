global: { scrape_interval: 2s, evaluation_interval: 2s }
rule_files: [/opt/deploy/chart/rules.yaml]
scrape_configs:
  - job_name: whoasked
    honor_labels: true
    file_sd_configs:
      - { files: [/srv/monitor.json], refresh_interval: 1s }
