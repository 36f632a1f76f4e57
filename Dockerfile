ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin hooke && strip target/release/hooke

# Holds no PostgreSQL: give it DATABASE_URL.
FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/hooke /usr/local/bin/
COPY LICENSE-* /usr/share/doc/hooke/
USER 10001:10001
ENV HOOKE_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["hooke", "health"]
ENTRYPOINT ["hooke"]
CMD ["serve"]
