# From the root of a checkout:
#   docker build -f deploy/Dockerfile --target cpu -t baton:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t baton:cuda .
ARG BASE=debian:13-slim

FROM ${BASE} AS source
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
# The toolchain and the compiled files outlive a build in a cache mount.
ARG BATON_CACHE=/var/cache/baton
ENV BATON_CACHE=${BATON_CACHE}
WORKDIR /src
COPY . .

FROM source AS build-cpu
RUN --mount=type=cache,target=/var/cache/baton,sharing=locked ./dev install /out && ./dev bazel shutdown

FROM source AS build-cuda
RUN --mount=type=cache,target=/var/cache/baton,sharing=locked ./dev install --cuda /out && ./dev bazel shutdown

FROM ${BASE} AS runtime
# For the hub. The package would bring along a second OpenSSL.
COPY --from=source /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN echo baton:x:65532:65532::/cache:/usr/sbin/nologin >>/etc/passwd && echo baton:x:65532: >>/etc/group && \
    install -d -o baton -g baton /cache
ENV HF_HOME=/cache
EXPOSE 8000 50051
ENTRYPOINT ["baton"]
CMD ["serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
# rdma-core's libraries and drivers, which NCCL loads for InfiniBand and RoCE, and ibv_devinfo.
RUN apt-get update && \
    apt-get install --yes --no-install-recommends ibverbs-providers ibverbs-utils librdmacm1 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build-cuda /out /usr/local
# NVIDIA_VISIBLE_DEVICES stays unset: `all` would show every GPU to a pod that asked for none. Some
# clusters mount the driver under /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility NVIDIA_REQUIRE_CUDA="cuda>=13.0" \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532

FROM runtime AS cpu
COPY --from=build-cpu /out /usr/local
USER 65532:65532
