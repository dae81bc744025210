load("//bazel:defs.bzl", "baton_library", "baton_test")

baton_library(
    name = "thread_pool",
    deps = ["@env//:hwy"],
)

baton_library(
    name = "resources",
    visibility = ["//backend:users"],
    deps = ["//backend"],
)

baton_library(
    name = "pages",
    deps = [
        ":resources",
        "//base:status",
        "@env//:hwy",
    ],
)

baton_library(
    name = "kernels",
    textual_hdrs = [
        "fp8-inl.h",
        "kernels.cc",
        "product-inl.h",
        "rows-inl.h",
        "vectors-inl.h",
    ],
    visibility = ["//backend/suite:__pkg__"],
    deps = [
        "//backend:tensor",
        "//base:bf16",
        "//base:fp8",
        "@env//:hwy",
    ],
)

baton_library(
    name = "matmul",
    deps = [
        ":kernels",
        ":pages",
        ":thread_pool",
        "//backend",
        "//base:status",
    ],
)

baton_library(
    name = "kv_pool",
    visibility = ["//kvtransfer:__pkg__"],
    deps = [
        ":kernels",
        ":pages",
        "//backend:kv_store",
        "//base:status",
    ],
)

baton_library(
    name = "attention",
    deps = [
        ":kernels",
        ":kv_pool",
        ":thread_pool",
        "//backend",
    ],
)

baton_library(
    name = "sampler",
    deps = [
        ":kernels",
        "//backend:batch",
        "//backend:sampling_math",
    ],
)

baton_library(
    name = "cpu_backend",
    visibility = ["//backend:users"],
    deps = [
        ":attention",
        ":kernels",
        ":kv_pool",
        ":matmul",
        ":pages",
        ":resources",
        ":sampler",
        ":thread_pool",
        "//backend",
        "//base:status",
    ],
)

baton_library(
    name = "shared_memory_collectives",
    visibility = ["//backend:users"],
    deps = [
        "//backend:collectives",
        "//backend:rank_layout",
    ],
)

baton_library(
    name = "ceilings",
    visibility = ["//backend:users"],
    deps = [
        ":kernels",
        ":pages",
        ":resources",
        ":thread_pool",
        "//base:status",
    ],
)

baton_test(
    name = "cpu_test",
    deps = [
        ":cpu_backend",
        ":kv_pool",
        ":resources",
        ":thread_pool",
        "//backend:sampling_math",
    ],
)

baton_test(
    name = "shared_memory_collectives_test",
    deps = [":shared_memory_collectives"],
)
