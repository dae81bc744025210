load("//bazel:defs.bzl", "baton_library")
load("//bazel:proto.bzl", "baton_proto")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//kvtransfer:__subpackages__",
    "//node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//router:__subpackages__",
    "//tests:__subpackages__",
])

baton_proto(
    name = "metrics_proto",
    src = "baton/v1/metrics.proto",
)

baton_proto(
    name = "inference_proto",
    src = "baton/v1/inference.proto",
    services = True,
    deps = [":metrics_proto"],
)

baton_proto(
    name = "cluster_proto",
    src = "baton/v1/cluster.proto",
    services = True,
)

baton_proto(
    name = "fingerprint_proto",
    src = "baton/internal/v1/fingerprint.proto",
)

baton_proto(
    name = "node_proto",
    src = "baton/internal/v1/node.proto",
    services = True,
    deps = [
        ":fingerprint_proto",
        ":inference_proto",
    ],
)

baton_library(
    name = "fingerprint",
    deps = [
        ":fingerprint_proto",
        "//base:status",
    ],
)

baton_proto(
    name = "link_proto",
    src = "baton/internal/v1/link.proto",
    services = True,
    deps = [":fingerprint_proto"],
)

baton_proto(
    name = "rank_link_proto",
    src = "baton/internal/v1/rank_link.proto",
    deps = [":link_proto"],
)

baton_proto(
    name = "health_proto",
    src = "grpc/health/v1/health.proto",
    alwayslink = True,
)

filegroup(
    name = "public_protos",
    srcs = glob(["baton/v1/*.proto"]) + ["released.binpb"],
)
