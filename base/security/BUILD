load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//visibility:public"])

baton_library(name = "options")

baton_library(
    name = "api_keys",
    deps = [
        ":options",
        "//base:status",
        "//base/files:file_watch",
        "//base/files:small_file",
        "@env//:crypto",
    ],
)

baton_test(
    name = "api_keys_test",
    deps = [
        ":api_keys",
        "//base/files:temp_folder",
    ],
)

baton_library(
    name = "tls_identity",
    srcs = [
        "tls_context.cc",
        "tls_context.h",
        "tls_identity.cc",
    ],
    deps = [
        ":options",
        "//base:status",
        "//base/files:file_watch",
        "@env//:ssl",
    ],
)
