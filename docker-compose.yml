# Nido on Postgres, with Celery workers on Redis. See docs/reference.md.

x-nido: &nido
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://nido@postgres/nido
    PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis:6379/0
    HF_HOME: /data/models
  volumes:
    - nido:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *nido
    command: [nido, serve, --host, 0.0.0.0, --port, "8642", --no-browser]
    ports:
      - 127.0.0.1:8642:8642
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/healthz')"]
      interval: 10s

  worker:
    <<: *nido
    command: [nido, worker]

  beat:
    <<: *nido
    command: [nido, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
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
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

volumes:
  nido:
  postgres:
