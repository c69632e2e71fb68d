# From the root of the repository: docker build -f deploy/Dockerfile -t braid .
FROM debian:12-slim AS build
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
COPY --from=build /src/build/release/packages/*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/*.deb \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin braid \
    && install -d -o braid -g braid -m 700 /var/lib/braid

# These addresses are refused until the broker has a user, or BRAID_ALLOW_ANONYMOUS=true is set.
ENV BRAID_DATA_DIR=/var/lib/braid \
    BRAID_KAFKA_LISTEN=0.0.0.0:9092 \
    BRAID_AMQP_LISTEN=0.0.0.0:5672 \
    BRAID_MQTT_LISTEN=0.0.0.0:1883 \
    BRAID_NATIVE_LISTEN=0.0.0.0:6650 \
    BRAID_HTTP_LISTEN=0.0.0.0:8080
EXPOSE 9092 5672 1883 6650 8080
VOLUME /var/lib/braid
USER 10001:10001
ENTRYPOINT ["braid"]
CMD ["serve", "--config", "/etc/braid/braid.toml"]
