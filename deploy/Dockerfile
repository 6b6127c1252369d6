# From the repository's root: docker build --file deploy/Dockerfile --tag hubbub:0.1.0 .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin hubbub \
    && install -D --strip target/release/hubbub /out/hubbub \
    && mkdir /out/data

# The C library of the same Debian, and the authorities for the model's download. No shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/hubbub /usr/local/bin/hubbub
# A new named volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# The node asks for a certificate, or for HUBBUB_BEHIND_TLS_PROXY, before it listens here.
ENV HUBBUB_DATA_DIR=/data/node HUBBUB_LISTEN=0.0.0.0:7801
VOLUME /data
EXPOSE 7801 7802
ENTRYPOINT ["hubbub"]
CMD ["serve"]
