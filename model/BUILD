load("//bazel:defs.bzl", "baton_library")

baton_library(
    name = "matrix_reader",
    deps = [
        "//backend",
        "//base:status",
        "//checkpoint:quantize",
        "//checkpoint:weights",
    ],
)

baton_library(
    name = "kv_scales",
    visibility = ["//engine:__subpackages__"],
    deps = [
        "//backend:kv_layout",
        "//base:status",
        "//checkpoint:weights",
    ],
)

baton_library(
    name = "rank",
    visibility = [
        "//cli:__pkg__",
        "//engine:__subpackages__",
        "//node:__pkg__",
        "//ranks:__pkg__",
    ],
    deps = [
        "//backend",
        "//backend:collectives",
        "//backend:rank_layout",
        "//checkpoint:model_config",
    ],
)

baton_library(
    name = "joint_ops",
    deps = [
        ":rank",
        "//base:status",
    ],
)

baton_library(
    name = "device_weights",
    deps = [
        ":matrix_reader",
        ":rank",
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
    deps = [
        ":device_weights",
        ":joint_ops",
    ],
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
