load("//bazel:cuda.bzl", "cuda_library")
load("//bazel:defs.bzl", "baton_library")

package(default_visibility = ["//backend/cuda:__subpackages__"])

SOURCES = glob(["*.cu"])

baton_library(
    name = "kernels",
    hdrs = [
        "kernels.h",
        "step_data.h",
    ],
    deps = [
        "//backend:context_shard",
        "//backend:sampling",
        "//backend:tensor",
    ],
)

cc_library(
    name = "common",
    textual_hdrs = [
        "common.h",
        "primitives.h",
        "softmax_state.h",
    ],
    deps = [
        ":kernels",
        "//backend:sampling_math",
        "//base:fp8",
    ],
)

cuda_library(
    name = "compiled",
    srcs = SOURCES,
    deps = [":common"],
    alwayslink = True,
)

[genrule(
    name = source + "_as_cc",
    srcs = [source],
    outs = [source + ".cc"],
    cmd = "echo '#line 1 \"$<\"' | cat - $< >$@",
) for source in SOURCES]

# The same source, for the host. A misaligned access traps, as it would on a GPU.
cc_library(
    name = "emulated",
    testonly = True,
    srcs = [source + ".cc" for source in SOURCES],
    copts = [
        "-fno-strict-aliasing",
        "-fsanitize=alignment",
        "-fsanitize-trap=alignment",
    ],
    linkstatic = True,
    deps = [
        ":common",
        "//backend/cuda/emulator:device",
    ],
    alwayslink = True,
)
