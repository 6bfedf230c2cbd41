ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
# For example --build-arg EXTRAS=video,codecs,parquet
ARG EXTRAS="video"
WORKDIR /src
COPY pyproject.toml README.md constraints.txt ./
COPY service service
RUN python -m venv /opt/dsindex \
 && /opt/dsindex/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"
# The client needs nothing but Python 3.10, so a trainer's container can use this copy as it is.
RUN mkdir /opt/client && cp -r service/dsindex_client /opt/client/

FROM ${BASE_IMAGE}
COPY --from=build /opt/dsindex /opt/dsindex
COPY --from=build /opt/client /opt/client
RUN install -d -m 700 -o 10001 -g 10001 /var/lib/dsindex
ENV PATH=/opt/dsindex/bin:$PATH \
    DSINDEX_HOST=0.0.0.0 \
    DSINDEX_DB=/var/lib/dsindex/index.db \
    DSINDEX_LOG_JSON=1 \
    XDG_STATE_HOME=/var/lib
USER 10001:10001
VOLUME /var/lib/dsindex
EXPOSE 8473
HEALTHCHECK --interval=30s --timeout=5s --start-period=15s \
  CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('DSINDEX_PORT', 8473)), timeout=4); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
# Mount the data read-only at /data. Without DSINDEX_TOKEN, it makes a token in /var/lib/dsindex/token.
ENTRYPOINT ["dsindex"]
CMD ["serve", "/data"]
