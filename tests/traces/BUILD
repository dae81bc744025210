load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_testonly = True)

cc_binary(
    name = "replay",
    srcs = ["replay.cc"],
    deps = [
        ":cluster_model",
        "//base:status",
    ],
)

baton_library(
    name = "cluster_model",
    deps = [
        ":h100",
        ":node_model",
        ":trace",
        "//engine:block_pool",
        "//proto:node_proto",
        "//router:placement_policy",
        "//router:placer",
    ],
)

baton_library(
    name = "node_model",
    deps = [
        ":h100",
        ":trace",
        "//engine:block_pool",
        "//proto:fingerprint",
        "//proto:node_proto",
    ],
)

baton_library(name = "h100")

baton_library(
    name = "trace",
    deps = [
        "//base:block_hash",
        "//base:status",
        "//base/files:file",
        "//base/files:json_file",
    ],
)

baton_test(
    name = "traces_test",
    deps = [
        ":cluster_model",
        ":h100",
        ":trace",
    ],
)
