# From the repository's root:
#   docker build -f deploy/Dockerfile -t reid-worker .
#   docker build -f deploy/Dockerfile --target cuda -t reid-worker:cuda .

FROM python:3.12-slim-bookworm AS base
# The preset that is compiled into the image.
ARG NETWORK=resnet50
ENV PATH=/opt/reid/venv/bin:$PATH REID_NETWORK=$NETWORK REID_CACHE=/opt/reid/cache HF_HOME=/opt/reid/weights

FROM base AS sources
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never UV_PROJECT_ENVIRONMENT=/opt/reid/venv
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY reid reid
COPY services services

# Everything, torch included. Checking the network fetches its weights and compiles it.
FROM sources AS full
RUN --mount=type=cache,target=/root/.cache/uv uv sync --frozen --no-dev --no-editable
RUN reid check --no-broker && chmod -R a+rX /opt/reid/cache /opt/reid/weights

# Only what serving needs.
FROM sources AS lean
RUN uv export --quiet --frozen --no-dev --no-emit-project --prune torch --prune torchvision --prune nncf -o lean.txt
RUN uv venv /opt/reid/venv
RUN --mount=type=cache,target=/root/.cache/uv uv pip install --python /opt/reid/venv --no-deps --require-hashes -r lean.txt
RUN uv pip install --python /opt/reid/venv --no-deps .

FROM base AS runtime
RUN useradd --uid 10001 --create-home reid && install -d -o reid -m 700 /home/reid/console
USER 10001
WORKDIR /home/reid
# A container's loopback is its own, so this reaches no further than the ports that are published.
ENV HF_HUB_OFFLINE=1 REID_METRICS_HOST=0.0.0.0 REID_METRICS_PORT=9464
EXPOSE 9464
HEALTHCHECK --interval=15s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz', timeout=5)"]
ENTRYPOINT ["reid"]
CMD ["serve"]

# torch's wheels bring CUDA with them. The host needs only its driver and the NVIDIA Container Toolkit.
FROM runtime AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=full /opt/reid /opt/reid

FROM runtime AS cpu
ENV REID_DEVICE=cpu
COPY --from=lean /opt/reid/venv /opt/reid/venv
COPY --from=full /opt/reid/cache /opt/reid/cache
