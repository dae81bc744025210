load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//ranks:__subpackages__",
    "//tests:__subpackages__",
])

baton_library(
    name = "engine_options",
    deps = ["//backend:rank_layout"],
)

baton_library(
    name = "runner",
    deps = [
        ":engine_options",
        "//backend",
        "//base:status",
        "//engine/speculative:draft_passes",
    ],
)

baton_library(
    name = "memory_plan",
    deps = [
        ":engine_options",
        "//backend:kv_layout",
        "//base:units",
        "//checkpoint:model_config",
    ],
)

baton_library(
    name = "model_runner",
    deps = [
        ":memory_plan",
        ":runner",
        "//backend:collectives",
        "//checkpoint",
        "//engine/speculative:config",
        "//model:draft_network",
        "//model:kv_scales",
    ],
)

baton_library(
    name = "block_pool",
    deps = [
        "//base:block_hash",
        "//base:types",
    ],
)

baton_library(
    name = "sequence",
    deps = [
        ":block_pool",
        "//backend:batch",
        "//text/grammar:guide",
    ],
)

baton_library(
    name = "events",
    deps = [":sequence"],
)

baton_library(
    name = "scheduler",
    deps = [
        ":engine_options",
        ":events",
        "//base:clock",
        "//engine/speculative:draft_passes",
        "//engine/speculative:drafter",
    ],
)

baton_library(
    name = "hash_model",
    testonly = True,
    deps = [
        ":engine_options",
        "//backend:batch",
    ],
)

baton_test(
    name = "scheduler_test",
    deps = [
        ":hash_model",
        ":scheduler",
        "//text/grammar:guide_maker",
    ],
)

baton_test(
    name = "memory_test",
    deps = [
        ":block_pool",
        ":memory_plan",
    ],
)
