load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//visibility:public"])

baton_library(
    name = "file",
    deps = ["//base:status"],
)

baton_library(
    name = "json_file",
    deps = [
        ":file",
        "//base:status",
    ],
)

baton_library(
    name = "temp_folder",
    testonly = True,
    deps = ["@env//:gtest"],
)

baton_test(
    name = "files_test",
    deps = [
        ":file",
        ":json_file",
        ":temp_folder",
    ],
)

baton_library(name = "small_file")

baton_library(
    name = "file_watch",
    deps = [
        ":small_file",
        "//base:clock",
        "//base:status",
    ],
)
