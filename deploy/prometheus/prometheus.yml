global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: reid
    # Compose gives a service's name one address for each replica.
    dns_sd_configs:
      - names: [embedder, trainer, matcher, console]
        type: A
        port: 9464
