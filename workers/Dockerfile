# The image of the workers, the HTTP server, Flower and the metrics exporter. Build it from the repository's root.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git ripgrep tini \
    && rm -rf /var/lib/apt/lists/*

COPY LICENSE README.md constraints.txt pyproject.toml /src/
COPY presets /src/presets
COPY skills /src/skills
COPY squad /src/squad
COPY workers/squad_workers /src/workers/squad_workers
RUN pip install --no-cache-dir --compile --constraint /src/constraints.txt /src

# The base image comes without the standard library's bytecode, and the worker's user could not save it.
RUN python -m compileall -q -x '/(site-packages|tests?)/' /usr/local/lib/python3.11

# The home is open to any user, because compose.yaml runs workers as the owner of the workspace.
RUN useradd --uid 1000 --create-home squad && chmod 1777 /home/squad
ENV HOME=/home/squad
USER 1000:1000
WORKDIR /home/squad

# Commands leave orphans, which the first process must reap.
ENTRYPOINT ["tini", "--"]
CMD ["squad", "worker"]
