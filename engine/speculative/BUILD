load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//engine:__subpackages__",
    "//node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//ranks:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "config",
    deps = [
        "//base:status",
        "//base/files:json_file",
    ],
)

baton_library(name = "depth_control")

baton_library(
    name = "drafter_files",
    deps = [
        ":config",
        "//checkpoint",
    ],
)

baton_library(
    name = "drafter",
    deps = ["//base:types"],
)

baton_library(
    name = "ngram_drafter",
    deps = [":drafter"],
)

baton_library(
    name = "network_drafter",
    deps = [
        ":config",
        ":ngram_drafter",
    ],
)

baton_library(
    name = "draft_passes",
    deps = ["//backend:batch"],
)

baton_test(
    name = "speculative_test",
    deps = [
        ":config",
        ":depth_control",
        ":draft_passes",
        ":network_drafter",
    ],
)
