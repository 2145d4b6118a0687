# A fleet on one machine with real servers: PostgreSQL, SeaweedFS for S3, workers and the dashboard. See docs/deploy.md.
# The passwords are public, so the ports are for this machine alone.
name: whorl-postgres

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: whorl
  AWS_SECRET_ACCESS_KEY: whorl-secret

x-whorl: &whorl
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  environment:
    <<: *s3-keys
    WHORL_STORAGE: postgres://whorl:whorl@postgres/whorl
    WHORL_BLOBS: s3://whorl
    AWS_ENDPOINT_URL: http://s3:8333
  depends_on:
    postgres:
      condition: service_healthy
    s3:
      condition: service_healthy
  restart: unless-stopped

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: whorl
      POSTGRES_PASSWORD: whorl
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, whorl]
      interval: 2s
      start_period: 1m

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -ip=127.0.0.1, -s3.ip.bind=0.0.0.0]
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["objects:/data"]
    # Whorl creates no bucket, so the check makes it.
    healthcheck:
      test: [CMD-SHELL, "wget -qO /dev/null http://127.0.0.1:8333/status && printf 's3.bucket.create -name whorl\\n' | weed shell; echo s3.bucket.list | weed shell | grep -q whorl"]
      interval: 1m
      start_interval: 2s
      start_period: 1m

  worker:
    <<: *whorl
    # Each would otherwise size itself for the whole machine.
    command: [worker, --slots, "2", --memory, 1GiB]
    stop_grace_period: 30s
    deploy:
      replicas: 2

  ui:
    <<: *whorl
    command: [ui, --listen, "0.0.0.0:8480"]
    ports: ["127.0.0.1:8480:8480"]

volumes:
  database:
  objects:
