load("//bazel:defs.bzl", "baton_library")

package(default_visibility = ["//text:users"])

baton_library(name = "syntax")
