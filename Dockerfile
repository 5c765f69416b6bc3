FROM python:3.15-slim AS build
# Optional backends, such as "postgres,s3,dask".
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml README.md ./
COPY service service
RUN python -m venv /opt/ridgebeam && /opt/ridgebeam/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home ridgebeam && install -d -o ridgebeam -g ridgebeam -m 700 /store
COPY --from=build /opt/ridgebeam /opt/ridgebeam
# Beyond loopback the server refuses to start until RIDGEBEAM_API_KEY is set.
ENV PATH=/opt/ridgebeam/bin:$PATH RIDGEBEAM_HOST=0.0.0.0 RIDGEBEAM_PORT=8000 RIDGEBEAM_STORE=/store
USER 10001
VOLUME /store
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import httpx, os; httpx.get('http://127.0.0.1:' + os.environ['RIDGEBEAM_PORT'] + '/ready', trust_env=False).raise_for_status()"]
# With no shell in between, SIGTERM reaches the server, which finishes the requests in hand.
CMD ["ridgebeam", "serve"]
