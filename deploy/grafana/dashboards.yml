apiVersion: 1
providers:
  - name: reid
    type: file
    options:
      path: /etc/grafana/dashboards
