# A fleet on one machine. Copy .env.example to .env, fill it in, then:
#   docker compose up --build --detach --scale worker=3
name: squad

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?Set it in .env. See .env.example.}@redis:6379/0

x-squad: &squad
  build:
    context: .
    dockerfile: workers/Dockerfile
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:7.4
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env. See .env.example.}
    # The password goes into URLs, and Compose cannot percent-encode it.
    command:
      - sh
      - -c
      - |
        case "$$REDISCLI_AUTH" in *[!A-Za-z0-9._~-]*)
          echo "REDIS_PASSWORD may hold only A-Z a-z 0-9 . _ ~ -. Make one with: openssl rand -hex 24" >&2
          exit 2
        esac
        exec redis-server --port 6379 --requirepass "$$REDISCLI_AUTH" --appendonly yes --appendfsync always \
          --maxmemory-policy noeviction
    healthcheck:
      test: [CMD, sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      start_period: 60s
    ports: ["127.0.0.1:${REDIS_HOST_PORT:-6379}:6379"]
    volumes: ["redis:/data"]

  worker:
    <<: *squad
    command: [squad, worker, --queues, "${WORKER_QUEUES:-default}"]
    # The owner of the workspace, so that agents can write there and their files are yours.
    user: ${WORKER_UID:-1000}:${WORKER_GID:-1000}
    environment:
      SQUAD_REDIS_URL: *redis-url
      SQUAD_WORKSPACE_ROOTS: ${WORKSPACE:?Set it in .env. See .env.example.}
      SQUAD_LOG_FORMAT: ${SQUAD_LOG_FORMAT:-json}
      SQUAD_DRAIN_SECONDS: "20"
      # A name without a value is passed on from .env or your shell, if it is set there.
      SQUAD_CONCURRENCY:
      SQUAD_RATE_LIMITS:
      SQUAD_MODEL_FACTS:
      SQUAD_ARCHIVE_URL:
      SQUAD_ARCHIVE_OPTIONS:
      SQUAD_ARCHIVE_AFTER_SECONDS:
      # The sandbox here is Landlock, as Docker does not let bubblewrap run. It needs Linux 6.12 on the host.
      # `squad doctor` says whether it is in force, and docs/landlock.md what to set if it refuses a command.
      SQUAD_SANDBOX:
      SQUAD_SANDBOX_HOSTS:
      SQUAD_SANDBOX_NETWORK:
      SQUAD_SANDBOX_READABLE:
      SQUAD_COMMAND_MEMORY_MIB:
      SQUAD_COMMAND_PROCESSES:
      SQUAD_COMMAND_TEMP_MIB:
      SQUAD_FETCH_ALLOW:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      GEMINI_API_KEY:
      OPENROUTER_API_KEY:
      CLINE_API_KEY:
      OLLAMA_API_BASE:
      # Traces: docs/traces.md.
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OTEL_EXPORTER_OTLP_HEADERS:
      OTEL_EXPORTER_OTLP_PROTOCOL:
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
      OTEL_EXPORTER_OTLP_TRACES_HEADERS:
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:
      OTEL_SERVICE_NAME:
      OTEL_RESOURCE_ATTRIBUTES:
      OTEL_TRACES_SAMPLER:
      OTEL_TRACES_SAMPLER_ARG:
      OTEL_TRACES_EXPORTER:
      OTEL_SDK_DISABLED:
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT:
    # The drain, and the 5 s that a worker then has to hand its turns over, with room to spare.
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -P, -m, squad_workers.health]
      interval: 30s
      timeout: 15s
      start_period: 60s
    volumes: &workspace
      - type: bind
        source: ${WORKSPACE:?Set it in .env. See .env.example.}
        target: ${WORKSPACE:?Set it in .env. See .env.example.}
        bind:
          create_host_path: false

  serve:
    <<: *squad
    command: [squad, serve, --address, 0.0.0.0, --port, "8765"]
    # It takes snapshots of the workspace, and applies changes there.
    user: ${WORKER_UID:-1000}:${WORKER_GID:-1000}
    environment:
      SQUAD_REDIS_URL: *redis-url
      SQUAD_WORKSPACE_ROOTS: ${WORKSPACE:?Set it in .env. See .env.example.}
      # Without a token this service says so and stops, and the others run on.
      SQUAD_API_TOKEN:
      SQUAD_API_READ_TOKEN:
      SQUAD_API_HOSTS: ${SQUAD_API_HOSTS:-serve}
      SQUAD_MODEL:
      SQUAD_ARCHIVE_URL:
      SQUAD_ARCHIVE_OPTIONS:
    stop_grace_period: 20s
    ports: ["127.0.0.1:${SERVE_HOST_PORT:-8765}:8765"]
    volumes: *workspace

  flower:
    <<: *squad
    # Flower splits its logins at commas, so it would accept the first part of such a password.
    command:
      - sh
      - -c
      - |
        case "$$FLOWER_BASIC_AUTH" in *,*)
          echo "FLOWER_PASSWORD may not hold a comma. Make one with: openssl rand -hex 24" >&2
          exit 2
        esac
        exec squad flower
    environment:
      SQUAD_REDIS_URL: *redis-url
      FLOWER_ADDRESS: 0.0.0.0
      FLOWER_PORT: "5555"
      FLOWER_BASIC_AUTH: squad:${FLOWER_PASSWORD:?Set it in .env. See .env.example.}
      # Where your browser finds `squad serve`, for the links to sessions.
      SQUAD_PAGE_URL:
    ports: ["127.0.0.1:${FLOWER_HOST_PORT:-5555}:5555"]

  metrics:
    <<: *squad
    command: [squad, metrics, --address, 0.0.0.0, --port, "9464"]
    environment:
      SQUAD_REDIS_URL: *redis-url
    ports: ["127.0.0.1:${METRICS_HOST_PORT:-9464}:9464"]

volumes:
  redis:
