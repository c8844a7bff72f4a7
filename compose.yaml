# A PostgreSQL server for trying a fleet on one machine: see docs/guides/fleet.md.
#   docker compose up --wait
#   postgres://legate:legate@127.0.0.1:5432/legate
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: legate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-legate}
      POSTGRES_DB: legate
    ports:
      # Loopback only. Set a password of your own before you open it to other machines.
      - 127.0.0.1:5432:5432
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=legate]
      interval: 1s
      retries: 30

volumes:
  data:
