# Two replicas behind nginx, with PostgreSQL, Prometheus and Grafana. See docs/deploying.md.
name: terret

x-terret: &terret
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    TERRET_UPSTREAM: ${TERRET_UPSTREAM:?the model server's base URL}
    TERRET_ADMIN_TOKEN: ${TERRET_ADMIN_TOKEN:?a long random string}
    # The names that Prometheus and other containers use. Add any that agents use, besides localhost.
    TERRET_ALLOW_HOST: terret-1 terret-2 nginx ${TERRET_ALLOW_HOST:-}
    TERRET_STORE: postgresql://terret@postgres/terret
    PGPASSWORD: ${POSTGRES_PASSWORD:?a long random string}
  volumes:
    - ${TERRET_FOLDER:?the folder that holds policies/ and skills/}:/etc/terret:ro
  extra_hosts: ["host.docker.internal:host-gateway"]
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 145s
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}

services:
  terret-1: *terret
  terret-2: *terret

  nginx:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8484:8080"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    restart: unless-stopped
    depends_on:
      # nginx looks the replicas' addresses up when it starts.
      terret-1: {condition: service_started, restart: true}
      terret-2: {condition: service_started, restart: true}

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: terret
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, terret]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?a password for Grafana's user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/terret.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboard.json:/dashboards/terret.json:ro
    restart: unless-stopped

volumes:
  postgres:
  prometheus:
