load("//bazel:defs.bzl", "baton_library")

package(
    default_testonly = True,
    default_visibility = ["//kvtransfer:__pkg__"],
)

baton_library(
    name = "test_gpu",
    srcs = select({
        "//bazel:cuda": ["test_gpu_cuda.cc"],
        "//conditions:default": ["test_gpu_none.cc"],
    }),
    visibility = [
        "//kvtransfer:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//backend:kv_store"] + select({
        "//bazel:cuda": ["@cuda//:runtime"],
        "//conditions:default": [],
    }),
)

baton_library(
    name = "test_store",
    deps = [
        ":ipc_double",
        ":test_gpu",
        "//base:status",
    ],
)

baton_library(
    name = "ipc_double",
    visibility = [
        "//kvtransfer:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backend:kv_store",
        "//kvtransfer:ipc_calls",
    ],
)

baton_library(
    name = "nccl_double",
    deps = ["//kvtransfer:nccl_calls"],
)

baton_library(name = "log_recorder")

baton_library(
    name = "link_sim",
    deps = [
        ":nccl_double",
        ":test_store",
        "//base:testing",
        "//kvtransfer:receiver_protocol",
        "//kvtransfer:sender_protocol",
    ],
)

baton_library(
    name = "test_ranks",
    deps = [
        ":test_store",
        "//kvtransfer:kv_rank",
    ],
)

baton_library(
    name = "test_nodes",
    deps = [
        ":test_ranks",
        "//base:grpc_setup",
        "//kvtransfer:kv_receiver",
        "//kvtransfer:kv_sender",
    ],
)

baton_library(
    name = "sending_peer",
    deps = [":test_nodes"],
)
