# Adds Prometheus and Grafana to compose.yaml.
services:
  prometheus:
    image: prom/prometheus:v3.17.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped
  grafana:
    image: grafana/grafana:13.2.2
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a random password in deploy/.env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/playshard.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/playshard.yaml:ro
      - ./grafana/playshard.json:/etc/grafana/dashboards/playshard.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  prometheus:
  grafana:
