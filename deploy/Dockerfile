FROM python:3.15-slim
ENV PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 PONDCAST_DATA=/data PATH=/opt/pondcast/bin:$PATH
COPY pyproject.toml README.md /source/
COPY deploy/install.sh /source/deploy/
COPY pondcast /source/pondcast
# Mosquitto's image runs as 1883 too, and reads the login files that we write.
RUN /source/deploy/install.sh /opt/pondcast && useradd --uid 1883 pondcast && install -d -o pondcast /data
USER pondcast
ENTRYPOINT ["pondcast"]
