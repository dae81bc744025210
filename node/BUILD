load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "node_options",
    deps = [
        "//base:clock",
        "//checkpoint",
        "//engine:engine_options",
    ],
)

baton_library(
    name = "job",
    deps = [
        "//base:status",
        "//engine:scheduler",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "job_summary",
    deps = [
        "//base:clock",
        "//metrics:record_json",
        "//metrics:request_log",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "intake",
    deps = [
        ":job",
        "//base:clock",
        "//metrics:node_metrics",
    ],
)

baton_library(
    name = "role",
    deps = [
        ":intake",
        "//base:stream_id",
    ],
)

baton_library(
    name = "callers",
    deps = [
        "//base:clock",
        "//base:stream_id",
    ],
)

baton_library(
    name = "status_feed",
    deps = [
        "//base:block_hash",
        "//base:clock",
        "//base:stream_id",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "node_core",
    deps = [
        ":callers",
        ":engine",
        ":intake",
        ":role",
        ":status_feed",
    ],
)

baton_library(
    name = "loaded_model",
    deps = [
        ":node_options",
        "//backend/cpu:resources",
        "//checkpoint:digest",
        "//proto:fingerprint",
        "//ranks:group_runner",
    ],
)

baton_library(
    name = "guide_driver",
    deps = [
        ":intake",
        "//base:event_loop",
        "//checkpoint",
        "//text:tokenizer",
        "//text/grammar:guide_maker",
    ],
)

baton_library(name = "step_costs")

baton_library(
    name = "engine_driver",
    deps = [
        ":engine",
        "//base:event_loop",
        "//engine:runner",
    ],
)

baton_library(
    name = "engine",
    deps = [
        ":step_costs",
        "//engine:scheduler",
        "//engine/speculative:config",
        "//engine/speculative:depth_control",
        "//engine/speculative:network_drafter",
        "//metrics:node_metrics",
    ],
)

baton_library(
    name = "node",
    deps = [
        ":engine_driver",
        ":guide_driver",
        ":loaded_model",
        ":node_core",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//base:overloaded",
        "//base/http:probes",
        "//metrics:request_log",
        "//proto:node_proto_grpc",
    ],
)

baton_library(
    name = "role_testing",
    testonly = True,
    deps = [
        ":job",
        ":role",
        "//base:clock",
        "//engine:hash_model",
        "//engine/speculative:network_drafter",
    ],
)

baton_library(
    name = "node_testing",
    testonly = True,
    deps = [
        ":node_core",
        ":role_testing",
    ],
)

baton_test(
    name = "reports_test",
    srcs = [
        "status_feed_test.cc",
        "step_costs_test.cc",
    ],
    deps = [
        ":status_feed",
        ":step_costs",
    ],
)
