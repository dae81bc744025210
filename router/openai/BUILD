load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_test")

package(default_visibility = ["//router:__subpackages__"])

baton_library(name = "reply_shape")

baton_library(name = "json_view")

baton_library(
    name = "fields",
    deps = [
        ":json_view",
        "//router:field_error",
        "@env//:protobuf",
    ],
)

baton_library(
    name = "chat_json",
    deps = [
        ":fields",
        "//proto:inference_proto",
    ],
)

baton_library(
    name = "structure_json",
    deps = [
        ":fields",
        "//proto:inference_proto",
    ],
)

baton_library(
    name = "request_json",
    deps = [
        ":chat_json",
        ":fields",
        ":reply_shape",
        ":structure_json",
        "//base:status",
        "//base:types",
        "//proto:inference_proto",
    ],
)

baton_library(
    name = "logprobs_json",
    deps = [
        ":reply_shape",
        "//proto:inference_proto",
        "//text:json_text",
        "//text:utf8",
    ],
)

baton_library(
    name = "reply_json",
    deps = [
        ":logprobs_json",
        ":reply_shape",
        "//base:types",
        "//metrics:record_json",
        "//proto:inference_proto",
        "//text:json_text",
    ],
)

baton_library(
    name = "error_json",
    deps = [
        ":reply_json",
        "//base/http:http_server",
        "//router:field_error",
        "//text:json_text",
    ],
)

baton_library(
    name = "routes",
    deps = [
        ":error_json",
        ":http_call",
        ":reply_json",
        ":request_json",
        "//base:clock",
        "//base:status",
        "//base/http:http_server",
        "//router:dispatcher",
        "//router:field_error",
    ],
)

baton_library(
    name = "model_routes",
    deps = [
        ":error_json",
        ":request_json",
        "//base:clock",
        "//base:status",
        "//base/http:http_server",
        "//base/http:probes",
        "//router:dispatcher",
        "//router:token_calls",
        "//text:json_text",
    ],
)

baton_test(
    name = "json_test",
    srcs = [
        "reply_json_test.cc",
        "request_json_test.cc",
    ],
    deps = [
        ":error_json",
        ":fields",
        ":reply_json",
        ":request_json",
        "//router:field_error",
        "//router:testing",
        "//text:json_text",
    ],
)

baton_fuzzer(
    name = "json_view_fuzz",
    deps = [":json_view"],
)

baton_library(
    name = "http_call",
    deps = [
        "//base/http:http_server",
        "//router:api_call",
        "//router:call_ids",
    ],
)
