# A Prometheus that watches one cluster. The rules tell clusters apart by the job's name.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: allot
    scrape_interval: 15s
    # scheme: https
    static_configs:
      - targets: ["127.0.0.1:7480"] # List every replica.
