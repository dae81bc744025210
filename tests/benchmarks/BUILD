load("//bazel:defs.bzl", "baton_library")

baton_library(
    name = "device_under_test",
    deps = [
        "//backend",
        "//backend/cpu:ceilings",
        "//backend/cpu:cpu_backend",
        "//backend/cpu:resources",
        "//backend/cuda:cuda_backend",
        "//base:status",
        "@env//:benchmark",
    ],
)

[cc_binary(
    name = name,
    srcs = [name + ".cc"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":device_under_test",
        "//base:status",
        "//checkpoint",
        "//engine:model_runner",
        "@env//:absl",
        "@env//:benchmark",
    ],
) for name in [
    "model_benchmark",
    "op_benchmark",
]]

cc_binary(
    name = "speculation_benchmark",
    testonly = True,
    srcs = ["speculation_benchmark.cc"],
    deps = [
        "//tests:client",
        "//tests/fixtures:real_model",
    ],
)

cc_binary(
    name = "link_benchmark",
    testonly = True,
    srcs = ["link_benchmark.cc"],
    deps = [
        ":bare_nccl",
        "//backend/cuda:cuda_backend",
        "//cli:placement",
        "//tests:client",
        "//tests/fixtures",
    ],
)

baton_library(
    name = "bare_nccl",
    testonly = True,
    deps = [
        "//kvtransfer:nccl_calls",
        "//kvtransfer/testing:test_gpu",
        "//tests/harness:process",
    ],
)

cc_binary(
    name = "soak_benchmark",
    testonly = True,
    srcs = ["soak_benchmark.cc"],
    deps = [
        ":stream_crowd",
        "//tests:http_answer",
        "//tests:scenario",
    ],
)

baton_library(
    name = "stream_crowd",
    testonly = True,
)

cc_binary(
    name = "placement_benchmark",
    testonly = True,
    srcs = ["placement_benchmark.cc"],
    deps = [
        "//proto:node_proto",
        "//router:placer",
        "@env//:absl",
    ],
)

cc_binary(
    name = "chat_benchmark",
    testonly = True,
    srcs = ["chat_benchmark.cc"],
    data = ["//text:testdata"],
    deps = [
        "//base/files:file",
        "//text:chat_template",
        "//text/chat:reply_parser",
        "@env//:absl",
        "@env//:benchmark",
    ],
)

cc_binary(
    name = "grammar_benchmark",
    testonly = True,
    srcs = ["grammar_benchmark.cc"],
    deps = [
        "//tests/fixtures:real_model",
        "//text:tokenizer",
        "//text/grammar:guide_maker",
    ],
)
