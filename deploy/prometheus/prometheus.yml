global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: terret
    static_configs:
      - targets: ["terret-1:8484", "terret-2:8484"]
