# One image for a Ray head, its workers and the `platform` command. From the repository's root:
#   docker build --file infra/Dockerfile --tag lenstune .
FROM python:3.12-slim-bookworm

WORKDIR /opt/lenstune

# The dependencies come first, so that a change to the source does not install them again.
COPY pyproject.toml ./
COPY infra/constraints.txt ./
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraints constraints.txt --requirements pyproject.toml

COPY README.md LICENSE ./
COPY platform platform
COPY search_spaces search_spaces
COPY jobs jobs
RUN uv pip install --system --no-cache --compile-bytecode --no-deps . \
    && useradd --create-home lenstune \
    && install --directory --owner=lenstune /workspace

ENV LENSTUNE_HOME=/workspace \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL="" \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

USER lenstune
VOLUME /workspace
CMD ["platform", "--help"]
