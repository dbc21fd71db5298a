# PostgreSQL, Kafka and a Connect worker with Debezium and Pawl, for trying Pawl on one machine.
# docs/testing.md says how to use it.
name: pawl

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${SOURCE_PASSWORD:?choose a password for the source}
      PAWL_PASSWORD: ${PAWL_PASSWORD:?choose a password for the role pawl}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["./init.sql:/docker-entrypoint-initdb.d/init.sql:ro"]

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  connect:
    image: apache/kafka:4.1.0
    depends_on: [kafka, postgres]
    restart: on-failure
    command: [/opt/kafka/bin/connect-distributed.sh, /worker.properties]
    environment:
      SOURCE_PASSWORD: ${SOURCE_PASSWORD}
      PAWL_PASSWORD: ${PAWL_PASSWORD}
    ports: ["127.0.0.1:8083:8083"]
    volumes:
      - ./worker.properties:/worker.properties:ro
      - ../target/plugins:/plugins:ro
