load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    "//cli:__pkg__",
    "//node:__pkg__",
    "//tests:__subpackages__",
])

baton_library(name = "descriptor")

baton_library(name = "codec")

baton_library(
    name = "socket_pair",
    deps = [":descriptor"],
)

baton_library(
    name = "board",
    deps = [":descriptor"],
)

baton_library(
    name = "vigil",
    deps = [
        ":board",
        "//base:clock",
    ],
)

baton_library(
    name = "rank_processes",
    deps = [
        ":codec",
        ":socket_pair",
        ":vigil",
        "//base:child",
        "//base:event_loop",
        "//base:socket_messages",
        "//base:status",
    ],
)

baton_library(
    name = "rank_device",
    deps = [
        "//backend/cpu:cpu_backend",
        "//backend/cpu:shared_memory_collectives",
        "//backend/cuda:cuda_backend",
        "//engine:model_runner",
    ],
)

baton_library(
    name = "rank_setup",
    deps = [
        ":board",
        ":codec",
        ":rank_device",
    ],
)

baton_library(
    name = "shared_steps",
    deps = [
        ":board",
        ":codec",
        "//engine:runner",
    ],
)

baton_library(
    name = "group_runner",
    deps = [
        ":rank_processes",
        ":rank_setup",
        ":shared_steps",
        "//engine/speculative:drafter_files",
        "//model:rank",
    ],
)

baton_library(
    name = "follower",
    deps = [
        ":rank_processes",
        ":rank_setup",
        ":shared_steps",
    ],
)

baton_test(
    name = "ranks_test",
    deps = [
        ":rank_setup",
        ":shared_steps",
        ":vigil",
    ],
)
