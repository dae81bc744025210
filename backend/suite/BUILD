load("//bazel:defs.bzl", "baton_library", "baton_test")

package(
    default_testonly = True,
    default_visibility = [
        "//backend:__subpackages__",
        "//tools:__subpackages__",
    ],
)

baton_library(
    name = "reference",
    deps = [
        "//backend:batch",
        "//backend:kv_layout",
        "//backend:sampling_math",
        "//base:bf16",
    ],
)

baton_library(
    name = "rig",
    deps = [
        ":reference",
        "//backend",
        "@env//:gtest",
    ],
)

baton_library(
    name = "attention_rig",
    deps = [
        ":rig",
        "//base:testing",
    ],
)

baton_library(
    name = "fp8_rig",
    deps = [
        ":rig",
        "//base:fp8",
    ],
)

# The tests, for a program that names the devices to run them on.
baton_library(
    name = "suite",
    srcs = [
        "attention_test.cc",
        "dense_test.cc",
        "draft_test.cc",
        "fp8_test.cc",
        "kv_parts_test.cc",
        "sampler_test.cc",
        "shard_test.cc",
    ],
    deps = [
        ":attention_rig",
        ":fp8_rig",
        ":rig",
        "//base:testing",
    ],
    alwayslink = True,
)

baton_test(
    name = "suite_test",
    size = "medium",
    env_inherit = ["BATON_REQUIRE_GPU"],
    deps = [
        ":rig",
        ":suite",
        "//backend/cpu:cpu_backend",
        "//backend/cpu:kernels",
        "//backend/cuda:cuda_backend",
    ],
)
