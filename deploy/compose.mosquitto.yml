# Puts Mosquitto in front of several ingest processes. It overrides docker-compose.yml: see docs/company.md.
services:
  mosquitto:
    image: eclipse-mosquitto:2.1.2-alpine
    restart: unless-stopped
    logging:
      options: { max-size: 10m, max-file: "5" }
    user: "1883:1883"
    working_dir: /mosquitto/data
    command: [sh, /pondcast/run.sh, "1883", 0.0.0.0]
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:1883:1883"]
    volumes: [mosquitto:/mosquitto/data, ./deploy/mosquitto:/pondcast:ro]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "1883"]
      interval: 5s

  ingest:
    environment:
      PONDCAST_MQTT: !reset null
      PONDCAST_BROKER: mqtt://pondcast:${BROKER_PASSWORD:?run make .env}@mosquitto:1883
      PONDCAST_MOSQUITTO_LOGINS: /mosquitto/logins
    ports: !reset []
    volumes: [mosquitto:/mosquitto]
    depends_on:
      mosquitto: { condition: service_healthy }

  simulator:
    environment:
      PONDCAST_BROKER: mqtt://simulator:${SIMULATOR_SECRET:-}@mosquitto:1883

volumes:
  mosquitto:
