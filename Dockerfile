# Targets: `server`, the default, and `smoke`, the image of `helm test`.

# A tag of NVIDIA's images: 13.0.1 or another CUDA 13, 12.9.1 or another CUDA 12 that has one.
ARG CUDA_VERSION=13.0.1
ARG CUDA_IMAGE=docker.io/nvidia/cuda:${CUDA_VERSION}-base-ubuntu24.04
# Its glibc must be no newer than CUDA_IMAGE's.
ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG GRPCURL_IMAGE=docker.io/fullstorydev/grpcurl:v1.9.3
ARG SMOKE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin sumfac

FROM ${GRPCURL_IMAGE} AS grpcurl

FROM ${SMOKE_IMAGE} AS smoke
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates jq \
    && rm -rf /var/lib/apt/lists/*
COPY --from=grpcurl /bin/grpcurl /usr/local/bin/grpcurl
COPY deploy/smoke.sh /usr/local/bin/smoke.sh
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/smoke.sh"]

FROM ${CUDA_IMAGE} AS server
# NVRTC alone, in the base's own CUDA_VERSION: the `runtime` images add libraries that go unused.
RUN release="${CUDA_VERSION%.*}" \
    && apt-get update \
    && apt-get install -y --no-install-recommends "cuda-nvrtc-${release%.*}-${release#*.}" \
    && rm -rf /var/lib/apt/lists/* \
    && echo "/usr/local/cuda-${release}/lib64" >/etc/ld.so.conf.d/nvrtc.conf \
    && ldconfig \
    && ldconfig -p | grep -F "libnvrtc.so.${release%.*}" \
    && ldconfig -p | grep -F libnvrtc-builtins.so \
    && install -d -o 65532 -g 65532 /var/cache/sumfac
COPY --from=build /src/target/release/sumfac /usr/local/bin/sumfac
# Sessions' streams wait on each other once they outnumber the driver's queues, 8 by default.
ENV CUDA_DEVICE_MAX_CONNECTIONS=32
# GKE mounts the driver here, and not every base image has it on its library path.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# The server checks the driver itself, and its error names both versions.
ENV NVIDIA_DISABLE_REQUIRE=true
ENV SUMFAC_LISTEN=0.0.0.0:50051 SUMFAC_CACHE_DIR=/var/cache/sumfac
USER 65532:65532
EXPOSE 50051
ENTRYPOINT ["/usr/local/bin/sumfac"]
CMD ["serve"]
