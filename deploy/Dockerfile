# From the root of a clone: docker build -f deploy/Dockerfile -t terret .
FROM python:3.13-slim AS build
ARG EXTRAS=postgres,otel
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY proxy proxy
COPY policies policies
COPY skills skills
COPY plugins plugins
COPY docs docs
RUN python -m venv --without-pip /opt/terret \
    && pip --python /opt/terret/bin/python install --no-cache-dir -c requirements.lock ".[${EXTRAS}]"

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home terret && install -d -o terret /data /etc/terret
COPY --from=build /opt/terret /opt/terret
ENV PATH=/opt/terret/bin:$PATH XDG_DATA_HOME=/data TERRET_HOST=0.0.0.0
USER 10001
# Policies and skills are read from here: mount /etc/terret/policies and /etc/terret/skills.
WORKDIR /etc/terret
VOLUME /data
EXPOSE 8484
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8484/healthz', timeout=3)"]
ENTRYPOINT ["terret"]
CMD ["serve"]
