load("//bazel:defs.bzl", "baton_library")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

baton_library(
    name = "http_client",
    deps = ["@env//:curl"],
)

baton_library(
    name = "process",
    deps = [
        "//base:child",
        "//base:clock",
        "//base:status",
        "@env//:gtest",
    ],
)

baton_library(
    name = "server",
    deps = [
        ":http_client",
        ":process",
        "//cli:reserved_port",
    ],
)

baton_library(
    name = "cluster",
    data = ["//cli:baton"],
    deps = [
        ":server",
        "//cli:placement",
    ],
)
