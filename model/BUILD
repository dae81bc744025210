load("//bazel:defs.bzl", "baton_library")

baton_library(
    name = "device_weights",
    deps = [
        "//backend",
        "//base:status",
        "//checkpoint:model_config",
        "//checkpoint:rope",
        "//checkpoint:weights",
    ],
)

baton_library(
    name = "transformer",
    visibility = ["//engine:__subpackages__"],
    deps = [":device_weights"],
)

baton_library(
    name = "draft_network",
    srcs = [
        "draft_model.cc",
        "eagle3_head.cc",
        "mtp_head.cc",
    ],
    visibility = ["//engine:__subpackages__"],
    deps = [
        ":transformer",
        "//checkpoint",
        "//checkpoint:eagle3_config",
    ],
)
