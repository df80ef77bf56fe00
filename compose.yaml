# Tidings on Postgres. Set both secrets in the environment or in a file named .env.
name: tidings

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    DATABASE_URL: postgres://tidings@postgres/tidings
    # Passed separately from DATABASE_URL, so the password needs no URL escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    TIDINGS_ADMIN_KEY: ${TIDINGS_ADMIN_KEY:?choose an admin key of at least 16 characters}
  depends_on:
    postgres:
      condition: service_healthy

services:
  api:
    <<: *node
    command: [serve, --role, api]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *node
    command: [serve, --role, worker]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: tidings
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Uses TCP, because the server that initializes a new volume listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tidings]
      interval: 5s
      retries: 24

volumes:
  postgres:
