load("//bazel:defs.bzl", "baton_library")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

config_setting(
    name = "enabled",
    define_values = {"fuzz": "true"},
)

baton_library(name = "fuzz")

baton_library(
    name = "libfuzzer",
    deps = [":fuzz"],
    alwayslink = True,
)

baton_library(
    name = "replay",
    deps = [
        ":fuzz",
        "@env//:gtest_main",
    ],
    alwayslink = True,
)
