load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//visibility:public"])

baton_library(name = "bf16")

baton_library(
    name = "block_hash",
    deps = [
        ":types",
        "@env//:crypto",
    ],
)

baton_library(
    name = "child",
    deps = [":clock"],
)

baton_library(name = "clock")

baton_library(
    name = "fp8",
    deps = [":host_device"],
)

baton_test(
    name = "fp8_test",
    deps = [":fp8"],
)

baton_library(name = "header_lookup")

baton_library(name = "host_device")

baton_library(name = "overloaded")

baton_library(name = "percent")

baton_library(name = "status")

baton_library(name = "stream_id")

baton_library(name = "types")

baton_library(name = "units")

baton_library(name = "version")

baton_library(
    name = "testing",
    testonly = True,
    deps = [
        ":status",
        "@env//:gtest",
    ],
)

baton_library(
    name = "socket_messages",
    deps = [":status"],
)

baton_library(
    name = "event_loop",
    deps = [":clock"],
)

baton_test(
    name = "event_loop_test",
    deps = [":event_loop"],
)

baton_library(
    name = "grpc_setup",
    srcs = [
        "grpc_credentials.cc",
        "grpc_credentials.h",
        "grpc_setup.cc",
    ],
    deps = [
        ":clock",
        ":header_lookup",
        ":status",
        "//base/security:api_keys",
        "//base/security:options",
        "//base/security:tls_identity",
        "@env//:grpc",
        "@env//:grpc_reflection",
    ],
)

baton_library(
    name = "router_channel",
    deps = [
        ":grpc_setup",
        ":status",
        "//base/files:small_file",
        "//base/http:certificates",
        "//base/security:api_keys",
        "//base/security:options",
        "@env//:grpc",
    ],
)

baton_library(
    name = "grpc_streams",
    deps = [
        ":event_loop",
        ":stream_id",
        "@env//:grpc",
    ],
)

baton_library(
    name = "token_mask",
    deps = [":types"],
)
