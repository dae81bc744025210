load("//bazel:defs.bzl", "baton_library")

package(default_visibility = [
    "//engine:__subpackages__",
    "//node:__subpackages__",
    "//text:users",
])

baton_library(name = "grammar_spec")
