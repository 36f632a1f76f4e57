# Once:  printf 'POSTGRES_PASSWORD=%s\nHOOKE_ADMIN_KEY=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
# Then:  docker compose up
services:
  hooke:
    build: .
    environment:
      DATABASE_URL: postgres://hooke@postgres/hooke
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env; see the top of compose.yaml}
      HOOKE_ADMIN_KEY: ${HOOKE_ADMIN_KEY:?set it in .env; see the top of compose.yaml}
      # Where engines send their callbacks. For engines in this network, use http://hooke:8080.
      HOOKE_PUBLIC_URL: ${HOOKE_PUBLIC_URL:-http://localhost:8080}
    ports:
      - 127.0.0.1:8080:8080
    # An engine on this machine is at http://host.docker.internal:PORT.
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    restart: unless-stopped
    stop_grace_period: 45s

  postgres:
    image: docker.io/library/postgres:17
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB]
    environment:
      POSTGRES_USER: hooke
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env; see the top of compose.yaml}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hooke]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  postgres:
