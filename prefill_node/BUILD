load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "prefill_role",
    deps = [
        "//base:clock",
        "//base:stream_id",
        "//kvtransfer:transfer",
        "//node:job",
        "//node:job_summary",
        "//node:role",
    ],
)

baton_test(
    name = "prefill_role_test",
    deps = [
        ":prefill_role",
        ":speculative_config",
        "//node:role_testing",
    ],
)

baton_test(
    name = "prefill_node_test",
    deps = [
        ":prefill_role",
        "//node:node_testing",
    ],
)

baton_library(
    name = "prefill_server",
    deps = [
        ":prefill_role",
        ":speculative_config",
        "//base:grpc_streams",
        "//kvtransfer:kv_sender",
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
