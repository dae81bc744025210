load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//checkpoint:__subpackages__"])

baton_library(name = "names")

baton_library(name = "progress")

baton_library(
    name = "settings",
    implementation_deps = ["//base/http:certificates"],
    deps = ["//base/files:file"],
)

baton_library(
    name = "http",
    deps = [
        ":settings",
        "//base:status",
        "@env//:curl",
    ],
)

baton_library(
    name = "hub_api",
    deps = [
        ":http",
        ":names",
        ":settings",
        "//base:status",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "cache_files",
    deps = ["//base:status"],
)

baton_library(
    name = "blob",
    deps = [
        ":cache_files",
        ":hub_api",
        ":progress",
        ":settings",
        "//base:status",
        "//base/files:file",
        "@env//:crypto",
    ],
)

baton_library(
    name = "snapshot",
    deps = [
        ":blob",
        ":cache_files",
        ":http",
        ":hub_api",
        ":names",
        ":settings",
        "//base:status",
        "//base/files:file",
    ],
)

baton_library(
    name = "mock_hub",
    testonly = True,
    copts = ["-O0"],
    deps = ["@env//:crypto"],
)

baton_test(
    name = "hub_test",
    deps = [
        ":mock_hub",
        ":progress",
        ":settings",
        ":snapshot",
        "//base/files:file",
        "//base/files:temp_folder",
    ],
)
