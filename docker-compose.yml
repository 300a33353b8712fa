# One machine's worth of everything (docs/deploy.md):
#   docker compose up --build                  for your own cameras, which send to 127.0.0.1:9092
#   docker compose --profile demo up --build   with a simulated site
name: reid

x-reid: &reid
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: &settings
    REID_BOOTSTRAP: kafka:19092
  depends_on:
    kafka: {condition: service_healthy}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local # It rotates.

services:
  kafka:
    image: apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic that a camera's producer made would keep its pictures for a week.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    logging: *logging

  # The image holds these four's health check.
  embedder:
    <<: *reid
    command: [serve, embedder]

  trainer:
    <<: *reid
    command: [serve, trainer]

  matcher:
    <<: *reid
    command: [serve, matcher]

  console:
    <<: *reid
    command: [serve, console]
    environment:
      <<: *settings
      REID_CONSOLE_HOST: 0.0.0.0
      REID_CONSOLE_PORT: "8470"
      REID_CONSOLE_STATE: /home/reid/console
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["console:/home/reid/console"]

  cameras:
    <<: *reid
    profiles: [demo]
    entrypoint: [sh, -c]
    command: ["reid simulate | reid send -"]
    healthcheck: {disable: true}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
    restart: unless-stopped
    logging: *logging

  # Nobody signs in: it has no accounts, and can only be looked at.
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/reid.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/reid.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/reid.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/reid.json:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped
    logging: *logging

volumes:
  kafka:
  console:
  prometheus:
  grafana:
