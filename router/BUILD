load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//router:__subpackages__"])

PUBLIC = [
    "//cli:__subpackages__",
    "//router:__subpackages__",
    "//tests:__subpackages__",
]

baton_library(
    name = "router_server",
    visibility = PUBLIC,
    deps = [
        ":dispatcher",
        ":grpc_api",
        ":resolver",
        ":routing_options",
        ":served_model",
        ":serving_options",
        "//base:status",
        "//base/http:http_server",
        "//base/http:probes",
        "//base/security:api_keys",
        "//base/security:options",
        "//base/security:tls_identity",
        "//metrics:registry",
        "//router/openai:error_json",
        "//router/openai:http_call",
        "//router/openai:model_routes",
        "//router/openai:routes",
        "//router/page",
    ],
)

baton_library(
    name = "grpc_api",
    deps = [
        ":call_ids",
        ":dispatcher",
        ":token_calls",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//base:status",
        "//proto:cluster_proto_grpc",
        "//proto:inference_proto_grpc",
    ],
)

baton_library(
    name = "status_client",
    visibility = PUBLIC,
    deps = [
        "//base:clock",
        "//base:router_channel",
        "//base:status",
        "//base/security:options",
        "//proto:cluster_proto_grpc",
    ],
)

baton_library(
    name = "dispatcher",
    deps = [
        ":api_call",
        ":caller",
        ":cluster_gauges",
        ":resolver",
        ":router_core",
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
    name = "router_core",
    visibility = PUBLIC,
    deps = [
        ":discovery",
        ":membership",
        ":placer",
        ":request_flow",
        "//proto:cluster_proto",
    ],
)

baton_library(
    name = "request_flow",
    deps = [
        ":membership",
        ":misses",
        ":open_request",
        ":placer",
        ":prepared_request",
        ":router_actions",
        "//base:clock",
        "//base:status",
        "//metrics:request_log",
        "//metrics:router_metrics",
    ],
)

baton_library(
    name = "request_summary",
    deps = [
        "//metrics:json_log",
        "//metrics:record_json",
        "//proto:metrics_proto",
    ],
)

baton_library(name = "call_ids")

baton_library(
    name = "api_call",
    deps = [
        ":call_ids",
        ":request_summary",
        "//base:clock",
        "//base:header_lookup",
        "//metrics:request_log",
    ],
)

baton_library(
    name = "cluster_gauges",
    deps = [
        "//metrics:registry",
        "//proto:cluster_proto",
    ],
)

baton_library(
    name = "open_request",
    srcs = [
        "choice_meter.cc",
        "open_request.cc",
    ],
    hdrs = [
        "choice_meter.h",
        "open_request.h",
    ],
    deps = [
        ":caller",
        ":itinerary",
        ":reply_builder",
        ":request_summary",
        "//base:clock",
        "//base:stream_id",
        "//metrics:router_metrics",
    ],
)

baton_library(
    name = "itinerary",
    deps = [
        ":placement_policy",
        ":routing_options",
        "//base:clock",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "membership",
    deps = [
        ":discovery",
        ":peer",
        ":placer",
        ":router_actions",
        "//base:clock",
    ],
)

baton_library(
    name = "peer",
    deps = [
        ":placement_policy",
        "//base:clock",
        "//base:stream_id",
        "//checkpoint:digest",
        "//proto:cluster_proto",
        "//proto:fingerprint",
        "//proto:node_proto",
        "//text:utf8",
    ],
)

baton_library(
    name = "discovery",
    deps = [
        ":router_actions",
        ":routing_options",
        "//base:clock",
    ],
)

baton_library(
    name = "router_actions",
    deps = [
        ":caller",
        ":request_summary",
        "//base:stream_id",
        "//proto:fingerprint",
        "//proto:inference_proto",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "routing_options",
    deps = [
        ":placement_policy",
        "//base:clock",
    ],
)

baton_library(
    name = "serving_options",
    deps = ["//checkpoint"],
)

baton_library(name = "resolver")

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
        "//text/chat:reply_parser",
    ],
)

baton_library(
    name = "misses",
    deps = [":placement_policy"],
)

baton_library(
    name = "prepared_request",
    deps = [
        ":chat_request",
        ":field_error",
        ":prefix_index",
        ":sampling_rules",
        ":served_model",
        "//base:status",
        "//proto:node_proto",
        "//text/chat:reply_parser",
        "//text/grammar:compiler",
    ],
)

baton_library(
    name = "sampling_rules",
    deps = [
        ":field_error",
        ":served_model",
        "//base:status",
        "//proto:node_proto",
    ],
)

baton_library(
    name = "chat_request",
    deps = [
        ":field_error",
        ":served_model",
        "//base:status",
        "//proto:inference_proto",
        "//text/chat:reply_plan",
    ],
)

baton_library(
    name = "token_calls",
    deps = [
        ":chat_request",
        ":field_error",
        ":served_model",
        "//base:status",
        "//proto:inference_proto",
        "//text:detokenizer",
    ],
)

baton_library(
    name = "served_model",
    deps = [
        ":field_error",
        ":serving_options",
        "//base:status",
        "//checkpoint:sampling_defaults",
        "//proto:fingerprint",
        "//text:chat_template",
        "//text:tokenizer",
        "//text:utf8",
        "//text/chat:reply_format",
    ],
)

baton_library(
    name = "caller",
    deps = [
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

baton_library(
    name = "core_testing",
    testonly = True,
    deps = [
        ":router_core",
        ":testing",
    ],
)

baton_test(
    name = "router_core_test",
    srcs = [
        "call_ids_test.cc",
        "choices_test.cc",
        "failover_test.cc",
        "membership_test.cc",
        "metering_test.cc",
        "overload_test.cc",
        "request_flow_test.cc",
    ],
    deps = [
        ":call_ids",
        ":cluster_gauges",
        ":core_testing",
        ":resolver",
    ],
)

baton_test(
    name = "router_test",
    srcs = ["prepared_request_test.cc"],
    deps = [
        ":field_error",
        ":prepared_request",
        ":sampling_rules",
        ":testing",
        "//tests/fixtures",
    ],
)

baton_test(
    name = "worker_pool_test",
    deps = [":worker_pool"],
)

baton_test(
    name = "router_server_test",
    size = "medium",
    srcs = [
        "api_test.cc",
        "echo_node.h",
        "router_server_test.cc",
        "server_testing.h",
    ],
    deps = [
        ":peer",
        ":router_server",
        ":served_model",
        ":status_client",
        ":testing",
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//proto:inference_proto_grpc",
        "//proto:node_proto_grpc",
        "//tests/fixtures",
        "//tests/harness:http_client",
    ],
)
