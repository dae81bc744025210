load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_testonly = True)

baton_library(
    name = "device",
    srcs = [
        "blas.cc",
        "communicator.cc",
        "primitives.cc",
        "runtime.cc",
        "thread_block.cc",
    ],
    hdrs = [
        "controls.h",
        "primitives.h",
        "thread_block.h",
    ],
    visibility = ["//backend/cuda/kernels:__pkg__"],
    deps = [
        "//backend/cuda:device_headers",
        "//base:fp8",
        "//base:status",
    ],
    alwayslink = True,
)

# Takes the place of //backend/cuda:cuda_backend, and runs the same back end on the host.
baton_library(
    name = "emulated_backend",
    visibility = ["//tests:__pkg__"],
    deps = [
        "//backend/cuda:host_side",
        "//backend/cuda/kernels:emulated",
    ],
)

baton_test(
    name = "emulated_test",
    size = "medium",
    srcs = [
        "backend_test.cc",
        "collectives_test.cc",
        "products_test.cc",
    ],
    deps = [
        ":device",
        ":emulated_backend",
        "//backend/cuda:host_side",
        "//backend/cuda:planning",
        "//backend/suite",
        "//backend/suite:fp8_rig",
        "//backend/suite:rig",
    ],
)
