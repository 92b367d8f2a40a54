# Build from the top of the checkout: docker build -f deploy/Dockerfile -t paperbot .
FROM python:3.12-slim

# The pins give every build the tested versions. The import fails the build if TensorFlow cannot start all the same.
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && python -c "import tensorflow" \
    && useradd --uid 1000 --create-home paperbot \
    && install -d -o paperbot /workspace

USER paperbot
WORKDIR /workspace
VOLUME /workspace
HEALTHCHECK --interval=10m --timeout=1m --start-period=30m CMD ["paperbot", "status"]
ENTRYPOINT ["paperbot"]
CMD ["run"]
