global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboard expect one cluster, under any job name.
  - job_name: playshard
    static_configs:
      - targets: ["n1:7401", "n2:7401", "n3:7401"]
