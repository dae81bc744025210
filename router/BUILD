load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//router:__subpackages__"])

baton_library(
    name = "router_server",
    visibility = [
        "//cli:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":dispatcher",
        ":grpc_api",
        ":served_model",
        "//base:status",
        "//base/http:http_server",
        "//base/http:probes",
        "//checkpoint",
        "//metrics:registry",
        "//router/openai:reply_json",
        "//router/openai:routes",
    ],
)

baton_library(
    name = "grpc_api",
    deps = [
        ":dispatcher",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//base:status",
        "//proto:inference_proto_grpc",
    ],
)

baton_library(
    name = "dispatcher",
    deps = [
        ":caller",
        ":field_error",
        ":membership",
        ":request_flow",
        ":served_model",
        ":worker_pool",
        "//base:event_loop",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//base:status",
        "//metrics:registry",
        "//proto:node_proto_grpc",
    ],
)

baton_library(
    name = "request_flow",
    deps = [
        ":caller",
        ":placement",
        ":prepared_request",
        ":reply_builder",
        "//base:clock",
        "//base:status",
        "//metrics:router_metrics",
    ],
)

baton_library(
    name = "membership",
    deps = [
        ":placement",
        "//base:clock",
        "//base:stream_id",
    ],
)

baton_library(
    name = "placement",
    deps = [
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "placer",
    visibility = [
        "//router:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":placement_policy",
        ":prefix_index",
        ":sent_jobs",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_test(
    name = "placer_test",
    deps = [
        ":placer",
        "//proto:node_proto",
    ],
)

baton_test(
    name = "placement_policy_test",
    deps = [":placement_policy"],
)

baton_library(
    name = "placement_policy",
    visibility = [
        "//cli:__subpackages__",
        "//router:__subpackages__",
        "//tests:__subpackages__",
    ],
)

baton_library(
    name = "sent_jobs",
    deps = [":prefix_index"],
)

baton_library(
    name = "prefix_index",
    visibility = [
        "//router:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//base:block_hash"],
)

baton_library(
    name = "reply_builder",
    deps = [
        ":prepared_request",
        "//proto:node_proto",
        "//text:detokenizer",
        "//text:stop_strings",
    ],
)

baton_library(
    name = "prepared_request",
    deps = [
        ":field_error",
        ":served_model",
        "//base:status",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "served_model",
    deps = [
        ":field_error",
        "//base:status",
        "//checkpoint",
        "//proto:fingerprint",
        "//proto:inference_proto",
        "//text:chat_template",
        "//text:tokenizer",
    ],
)

baton_library(
    name = "caller",
    deps = [
        "//base:stream_id",
        "//base:types",
        "//proto:inference_proto",
    ],
)

baton_library(name = "field_error")

baton_library(name = "worker_pool")

baton_library(
    name = "testing",
    testonly = True,
    deps = [
        "//base:testing",
        "@env//:protobuf",
    ],
)

baton_test(
    name = "router_test",
    srcs = [
        "membership_test.cc",
        "prepared_request_test.cc",
        "request_flow_test.cc",
        "worker_pool_test.cc",
    ],
    deps = [
        ":field_error",
        ":membership",
        ":placement",
        ":prepared_request",
        ":request_flow",
        ":testing",
        ":worker_pool",
        "//tests/fixtures",
    ],
)

baton_test(
    name = "router_server_test",
    deps = [
        ":router_server",
        ":served_model",
        ":testing",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//proto:inference_proto_grpc",
        "//proto:node_proto_grpc",
        "//tests/fixtures",
        "//tests/harness:http_client",
    ],
)
