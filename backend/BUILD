load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [":users"])

package_group(
    name = "users",
    packages = [
        "//backend/...",
        "//cli/...",
        "//decode_node/...",
        "//engine/...",
        "//kvtransfer/...",
        "//model/...",
        "//node/...",
        "//prefill_node/...",
        "//ranks/...",
        "//tests/...",
    ],
)

baton_library(name = "tensor")

baton_library(
    name = "kv_layout",
    deps = ["//base:types"],
)

baton_library(
    name = "context_shard",
    deps = ["//base:host_device"],
)

baton_library(
    name = "rank_layout",
    deps = [
        ":context_shard",
        ":kv_layout",
    ],
)

baton_library(name = "collectives")

baton_library(
    name = "kv_store",
    deps = [":rank_layout"],
)

baton_library(
    name = "sampling",
    deps = ["//base:types"],
)

baton_library(
    name = "sampling_math",
    deps = [
        ":sampling",
        "//base:host_device",
    ],
)

baton_library(
    name = "batch",
    deps = [
        ":sampling",
        "//base:token_mask",
    ],
)

baton_library(
    name = "step_limits",
    deps = [
        ":batch",
        ":context_shard",
        ":kv_layout",
    ],
)

baton_library(
    name = "backend",
    deps = [
        ":kv_store",
        ":step_limits",
        ":tensor",
        "//base:bf16",
    ],
)

baton_test(
    name = "rank_layout_test",
    deps = [":rank_layout"],
)
