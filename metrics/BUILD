load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//router:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "registry",
    deps = [
        "//base:version",
        "@env//:prometheus",
    ],
)

baton_library(
    name = "node_metrics",
    deps = [":registry"],
)

baton_library(
    name = "router_metrics",
    deps = [
        ":registry",
        ":vllm_metrics",
    ],
)

baton_library(
    name = "vllm_metrics",
    deps = [":registry"],
)

baton_library(
    name = "record_json",
    deps = [
        "//text:json_text",
        "@env//:protobuf",
    ],
)

baton_library(
    name = "json_log",
    deps = [
        "//base:clock",
        "//text:json_text",
    ],
)

baton_library(
    name = "request_log",
    deps = [
        ":json_log",
        ":registry",
    ],
)

baton_test(
    name = "json_log_test",
    deps = [":request_log"],
)
