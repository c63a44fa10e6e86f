# `make .env` writes the two passwords. See docs/company.md.
name: pondcast

x-environment: &environment
  PONDCAST_DATABASE: postgresql://pondcast:${DATABASE_PASSWORD:?run make .env}@timescaledb:5432/pondcast
  PONDCAST_HTTP: 0.0.0.0:8000
  PONDCAST_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8000}
  PONDCAST_LOG_FORMAT: json

x-image: &image
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  logging: &logging
    options: { max-size: 10m, max-file: "5" }

x-service: &service
  <<: *image
  environment: *environment
  depends_on:
    timescaledb: { condition: service_healthy }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 10s
    start_period: 30s

services:
  timescaledb:
    image: timescale/timescaledb:2.19.3-pg17
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: pondcast
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?run make .env}
      TIMESCALEDB_TELEMETRY: "off"
      TS_TUNE_MAX_CONNS: "200"
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, pondcast]
      interval: 5s
      start_period: 60s

  ingest:
    <<: *service
    command: [serve, --only, ingest]
    environment:
      <<: *environment
      PONDCAST_MQTT: 0.0.0.0:1883
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:1883:1883"]

  alert:
    <<: *service
    command: [serve, --only, alert]

  forecast:
    <<: *service
    command: [serve, --only, forecast]
    volumes: [models:/data]

  api:
    <<: *service
    command: [serve, --only, api]
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:8000:8000"]

  simulator:
    <<: *image
    profiles: [simulator]
    command: [simulate, --history, "14"]
    environment:
      PONDCAST_BROKER: mqtt://simulator:${SIMULATOR_SECRET:-}@ingest:1883
    depends_on:
      ingest: { condition: service_healthy }

volumes:
  database:
  models:
