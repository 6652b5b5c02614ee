# Nido on Postgres, with Celery workers on Redis. See docs/manual/team-server.md.

x-nido: &nido
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://nido@postgres/nido
    PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis:6379/0
    NIDO_URL: ${NIDO_URL:-http://127.0.0.1:8642}
    # A proxy on the host arrives from Docker's own network. Nobody else can: the port is on loopback.
    NIDO_TRUSTED_PROXIES: ${NIDO_TRUSTED_PROXIES:-10.0.0.0/8,172.16.0.0/12,192.168.0.0/16}
    NIDO_ALIVE_FOLDER: /tmp/alive
    HF_HOME: /data/models
  volumes:
    - nido:/data
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-checked: &checked
  interval: 10s
  timeout: 5s
  start_period: 30s

services:
  migrate:
    <<: *nido
    command: [nido, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *nido
    command: [nido, serve, --host, 0.0.0.0, --port, "8642", --no-browser]
    ports:
      - 127.0.0.1:8642:8642
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8642/healthz')"]

  worker:
    <<: *nido
    command: [nido, worker]
    stop_grace_period: 1m
    healthcheck:
      <<: *checked
      test: [CMD, python, -m, nido.config.alive, prompt, slow]

  beat:
    <<: *nido
    command: [nido, beat]
    healthcheck:
      <<: *checked
      test: [CMD, python, -m, nido.config.alive, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: nido
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nido]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    command: [redis-server, --save, ""] # the work list is in Postgres, so nothing here needs keeping
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

volumes:
  nido:
  postgres:
