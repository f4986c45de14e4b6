# Temporal on PostgreSQL, its UI, and workers on the PostgreSQL store. See docs/deploy.md.
name: loopwright

x-database-password: &password ${POSTGRES_PASSWORD:-loopwright}

x-setup: &setup
  image: temporalio/admin-tools:1.31.0
  entrypoint: [sh]
  restart: on-failure:5
  volumes: [./docker:/setup:ro]

x-checks: &checks
  interval: 5s
  timeout: 3s
  retries: 6
  start_period: 60s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    # Temporal's four services each hold a pool, and so does every worker.
    command: [postgres, -c, max_connections=400]
    environment:
      POSTGRES_USER: loopwright
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *checks
      # Over TCP, because the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, loopwright]

  schema:
    <<: *setup
    command: [/setup/schema.sh]
    environment:
      SQL_PASSWORD: *password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: loopwright
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /setup/dynamic-config.yaml
    volumes: [./docker:/setup:ro]
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, '7233']
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    <<: *setup
    command: [/setup/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, '8080']
    depends_on:
      temporal: { condition: service_healthy }

  worker:
    build: .
    restart: unless-stopped
    deploy: { replicas: 2 }
    # Longer than a tool's timeout: a worker that is killed in a write leaves its outcome unknown.
    stop_grace_period: 90s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      LOOPWRIGHT_STORE: postgres://loopwright@postgres:5432/loopwright
      PGPASSWORD: *password
      # Passed on when set in your shell or in .env.
      LOOPWRIGHT_ENCRYPTION_KEYS:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      OPENAI_MODEL:
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8081').then((reply) => process.exit(reply.ok ? 0 : 1))"]
    depends_on:
      postgres: { condition: service_healthy }
      namespace: { condition: service_completed_successfully }

volumes:
  postgres:
