apiVersion: 1
providers:
  - name: playshard
    type: file
    options:
      path: /etc/grafana/dashboards
