load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "request_record",
    deps = [
        "//base:clock",
        "//kvtransfer:transfer",
        "//metrics:node_metrics",
        "//proto:metrics_proto",
    ],
)

baton_library(
    name = "link_series",
    deps = [
        "//kvtransfer:transfer",
        "//metrics:registry",
    ],
)

baton_library(
    name = "prefill_backoff",
    deps = ["//base:clock"],
)

baton_library(
    name = "decode_role",
    deps = [
        ":prefill_backoff",
        ":request_record",
        "//base:clock",
        "//base:stream_id",
        "//kvtransfer:transfer",
        "//metrics:request_log",
        "//node:job",
        "//node:job_summary",
        "//node:role",
    ],
)

baton_test(
    name = "decode_role_test",
    deps = [
        ":decode_role",
        ":speculative_config",
        "//node:role_testing",
    ],
)

baton_test(
    name = "decode_node_test",
    deps = [
        ":decode_role",
        "//node:node_testing",
    ],
)

baton_library(
    name = "decode_server",
    deps = [
        ":decode_role",
        ":link_series",
        ":speculative_config",
        "//base:grpc_streams",
        "//kvtransfer:kv_receiver",
        "//node",
        "//proto:node_proto_grpc",
    ],
)

baton_library(
    name = "speculative_config",
    deps = [
        "//base:status",
        "//engine/speculative:config",
    ],
)
