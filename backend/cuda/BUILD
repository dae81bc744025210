load("//bazel:cuda.bzl", "NEEDS_CUDA")
load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [":__subpackages__"])

baton_library(
    name = "cuda_backend",
    srcs = select({
        "//bazel:cuda": [],
        "//conditions:default": ["no_cuda.cc"],
    }),
    hdrs = [
        "cuda_backend.h",
        "nccl_collectives.h",
    ],
    visibility = ["//backend:users"],
    deps = [
        "//backend",
        "//backend:collectives",
        "//backend:rank_layout",
    ] + select({
        "//bazel:cuda": [
            ":device",
            ":host_side",
        ],
        "//conditions:default": [],
    }),
)

# No platform has this. It stands in for @platforms//:incompatible, which needs a download.
constraint_setting(name = "toolkit")

constraint_value(
    name = "built_with_config_cuda",
    constraint_setting = ":toolkit",
    visibility = ["//visibility:public"],
)

# The seam between `host_side` and either `device` or the emulator. Those are `alwayslink`,
# because no dependency tells the linker to read them after `host_side`.
baton_library(
    name = "device_headers",
    hdrs = [
        "blas.h",
        "communicator.h",
        "cuda_backend.h",
        "runtime.h",
    ],
    deps = [
        "//backend",
        "//backend/cuda/kernels",
    ],
)

baton_library(
    name = "device",
    srcs = [
        "blas.cc",
        "communicator.cc",
        "runtime.cc",
    ],
    target_compatible_with = NEEDS_CUDA,
    deps = [
        ":device_headers",
        "//backend/cuda/kernels:compiled",
        "//base:status",
        "//base:units",
        "@cuda//:cublaslt",
        "@cuda//:nccl",
        "@cuda//:runtime",
    ],
    alwayslink = True,
)

baton_library(
    name = "host_side",
    srcs = [
        "cuda_backend.cc",
        "device_arena.cc",
        "nccl_collectives.cc",
        "pool.cc",
        "products.cc",
        "step_queue.cc",
    ],
    hdrs = [
        "device_arena.h",
        "nccl_collectives.h",
        "pool.h",
        "products.h",
        "step_queue.h",
        "step_stream.h",
    ],
    deps = [
        ":device_headers",
        ":planning",
        "//backend:collectives",
        "//backend:rank_layout",
        "//base:status",
    ],
)

baton_library(
    name = "planning",
    srcs = [
        "attention_plan.cc",
        "buckets.cc",
        "step_layout.cc",
    ],
    hdrs = [
        "attention_plan.h",
        "buckets.h",
        "step_layout.h",
    ],
    deps = [
        "//backend",
        "//backend/cuda/kernels",
    ],
)

baton_test(
    name = "planning_test",
    deps = [":planning"],
)
