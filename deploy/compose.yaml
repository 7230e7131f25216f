# Three nodes on one machine, for its own use: every port is published on 127.0.0.1, without TLS.
# docs/deployment.md says how to start them.

x-settings: &settings
  PLAYSHARD_SECRET: ${PLAYSHARD_SECRET:?put a random secret in deploy/.env}
  PLAYSHARD_ALERT_WEBHOOK: ${PLAYSHARD_ALERT_WEBHOOK:-}
  PLAYSHARD_SERVE_FOUNDERS: "3"
  PLAYSHARD_SERVE_JOIN: n1:7402,n2:7402,n3:7402
  PLAYSHARD_SERVE_ALLOW_PLAINTEXT: "true"

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: *settings
  # A node refuses new data well before it reaches this.
  mem_limit: ${NODE_MEMORY:-2g}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7401/readyz"]
    interval: 5s
    start_period: 2m

services:
  n1:
    <<: *node
    command: [serve, --name=n1, --advertise=n1, "--advertise-grpc=127.0.0.1:7400", "--advertise-http=127.0.0.1:7401"]
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]
    volumes: ["playshard-n1:/var/lib/playshard"]
  n2:
    <<: *node
    command: [serve, --name=n2, --advertise=n2, "--advertise-grpc=127.0.0.1:7410", "--advertise-http=127.0.0.1:7411"]
    ports: ["127.0.0.1:7410:7400", "127.0.0.1:7411:7401"]
    volumes: ["playshard-n2:/var/lib/playshard"]
  n3:
    <<: *node
    command: [serve, --name=n3, --advertise=n3, "--advertise-grpc=127.0.0.1:7420", "--advertise-http=127.0.0.1:7421"]
    ports: ["127.0.0.1:7420:7400", "127.0.0.1:7421:7401"]
    volumes: ["playshard-n3:/var/lib/playshard"]

volumes:
  playshard-n1:
  playshard-n2:
  playshard-n3:
