# Three nodes and a trace viewer, for one machine. In this folder:
#
#   (umask 077; set -C; echo "HUBBUB_CLUSTER_SECRET=$(openssl rand -hex 32)" > .env)
#   docker compose up --build --wait
#   docker compose exec -T a hubbub token create --account "$(echo "$USER" | tr .@ -)" --project default |
#     hubbub login 127.0.0.1:7801,127.0.0.1:7803,127.0.0.1:7805
#
# The traces are at http://127.0.0.1:16686.
name: hubbub

x-environment: &environment
  HUBBUB_CLUSTER_SECRET: ${HUBBUB_CLUSTER_SECRET:?put one in .env, as the top of compose.yaml shows}
  HUBBUB_SEEDS: a,b,c
  HUBBUB_BOOTSTRAP_SIZE: "3"
  HUBBUB_ALLOWED_HOSTS: a,b,c
  # Plain HTTP is safe only while the ports are published on loopback, as they are below.
  HUBBUB_BEHIND_TLS_PROXY: "true"
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
  OTEL_EXPORTER_OTLP_PROTOCOL: grpc
  # Jaeger takes only spans.
  OTEL_METRICS_EXPORTER: none

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *environment
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, hubbub, cluster, ready]
    interval: 10s
    start_period: 1m

# A node takes its name from its host name.
services:
  a:
    <<: *node
    hostname: a
    ports: ["127.0.0.1:7801:7801"]
    volumes: ["data-a:/data"]
  b:
    <<: *node
    hostname: b
    ports: ["127.0.0.1:7803:7801"]
    volumes: ["data-b:/data"]
  c:
    <<: *node
    hostname: c
    ports: ["127.0.0.1:7805:7801"]
    volumes: ["data-c:/data"]
  jaeger:
    image: docker.io/jaegertracing/jaeger:2.16.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

volumes:
  data-a:
  data-b:
  data-c:
