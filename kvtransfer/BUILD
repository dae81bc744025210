load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = [
    ":__subpackages__",
    "//tests:__subpackages__",
])

package_group(
    name = "users",
    packages = [
        "//cli/...",
        "//decode_node/...",
        "//kvtransfer/...",
        "//node/...",
        "//prefill_node/...",
        "//ranks/...",
        "//tests/...",
    ],
)

baton_library(
    name = "transfer",
    visibility = [":users"],
)

baton_library(
    name = "link_options",
    visibility = [":users"],
    deps = [
        ":ipc_calls",
        ":nccl_calls",
        ":transfer",
        "//backend:rank_layout",
        "//base:clock",
        "//proto:fingerprint",
    ],
)

baton_library(
    name = "kv_sender",
    visibility = [":users"],
    deps = [
        ":grpc_transport",
        ":link_workers",
        ":sender_protocol",
        "//base:grpc_streams",
    ],
)

baton_library(
    name = "kv_receiver",
    visibility = [":users"],
    deps = [
        ":grpc_transport",
        ":link_workers",
        ":receiver_protocol",
        "//base:grpc_setup",
        "//base:grpc_streams",
    ],
)

baton_library(
    name = "kv_rank",
    visibility = [":users"],
    deps = [
        ":grpc_transport",
        ":local_wires",
        ":rank_messages",
        ":rank_socket",
    ],
)

# The protocol: no gRPC, thread or clock.

baton_library(
    name = "transfer_plan",
    deps = [
        ":transfer",
        "//backend:kv_store",
    ],
)

baton_library(
    name = "piece_planner",
    deps = ["//backend:kv_layout"],
)

baton_library(
    name = "link_actions",
    deps = [
        ":transfer",
        "//backend:kv_store",
        "//base:clock",
        "//base:stream_id",
        "//proto:fingerprint",
        "//proto:link_proto",
    ],
)

baton_library(
    name = "link_terms",
    deps = [
        ":link_options",
        ":transfer_plan",
        "//base:status",
        "//proto:link_proto",
    ],
)

baton_library(
    name = "link_end",
    deps = [
        ":link_actions",
        ":link_terms",
        "//base:overloaded",
    ],
)

baton_library(
    name = "sender_link",
    deps = [
        ":link_end",
        ":piece_planner",
    ],
)

baton_library(
    name = "receiver_link",
    deps = [":link_end"],
)

baton_library(
    name = "sender_protocol",
    deps = [":sender_link"],
)

baton_library(
    name = "receiver_protocol",
    deps = [":receiver_link"],
)

baton_library(
    name = "wire_join",
    deps = [":link_actions"],
)

baton_library(
    name = "rank_messages",
    deps = [
        ":link_actions",
        ":link_terms",
        "//base:overloaded",
        "//proto:rank_link_proto",
    ],
)

# Threads and transports.

baton_library(
    name = "transport",
    deps = [
        ":transfer",
        "//backend:kv_store",
    ],
)

baton_library(
    name = "grpc_transport",
    deps = [
        ":transfer",
        ":transport",
        "//base:grpc_setup",
        "//proto:fingerprint",
        "//proto:link_proto_grpc",
    ],
)

baton_library(
    name = "ipc_calls",
    srcs = select({
        "//bazel:cuda": [
            "cuda_status.h",
            "ipc_calls_cuda.cc",
        ],
        "//conditions:default": ["ipc_calls_none.cc"],
    }),
    deps = ["//base:status"] + select({
        "//bazel:cuda": ["@cuda//:runtime"],
        "//conditions:default": [],
    }),
)

baton_library(
    name = "nccl_calls",
    srcs = select({
        "//bazel:cuda": [
            "cuda_status.h",
            "nccl_calls_cuda.cc",
        ],
        "//conditions:default": ["nccl_calls_none.cc"],
    }),
    deps = ["//base:status"] + select({
        "//bazel:cuda": [
            "@cuda//:nccl",
            "@cuda//:runtime",
        ],
        "//conditions:default": [],
    }),
)

baton_library(
    name = "nccl_transport",
    deps = [
        ":nccl_calls",
        ":transport",
        "//base:units",
    ],
)

baton_library(
    name = "carrier",
    deps = [
        ":link_actions",
        "//base:status",
    ],
)

baton_library(
    name = "staged_carrier",
    deps = [
        ":carrier",
        ":transport",
    ],
)

baton_library(
    name = "ipc_carrier",
    deps = [
        ":carrier",
        ":ipc_calls",
    ],
)

baton_library(
    name = "wire",
    deps = [
        ":carrier",
        ":link_terms",
        "//base:event_loop",
    ],
)

baton_library(
    name = "rank_wires",
    deps = [":link_actions"],
)

baton_library(
    name = "local_wires",
    deps = [
        ":ipc_carrier",
        ":nccl_transport",
        ":rank_wires",
        ":staged_carrier",
        ":wire",
        "//base:overloaded",
    ],
)

baton_library(
    name = "rank_socket",
    deps = [
        "//base:event_loop",
        "//base:socket_messages",
    ],
)

baton_library(
    name = "remote_wires",
    deps = [
        ":rank_messages",
        ":rank_socket",
        ":rank_wires",
    ],
)

baton_library(
    name = "link_workers",
    deps = [
        ":local_wires",
        ":remote_wires",
        ":wire_join",
    ],
)

baton_test(
    name = "protocol_test",
    srcs = [
        "draft_layers_test.cc",
        "group_terms_test.cc",
        "ipc_flow_test.cc",
        "link_life_test.cc",
        "piece_flow_test.cc",
        "piece_planner_test.cc",
    ],
    deps = [
        ":wire_join",
        "//kvtransfer/testing:link_sim",
    ],
)

baton_test(
    name = "transfer_plan_test",
    deps = [
        ":transfer_plan",
        "//backend/cpu:kv_pool",
    ],
)

# Its cases for real NCCL and IPC need --config=cuda and a GPU.
baton_test(
    name = "conformance_test",
    size = "medium",
    srcs = [
        "conformance_test.cc",
        "group_test.cc",
        "link_faults_test.cc",
    ],
    visibility = ["//tools/gpu_kit:__pkg__"],
    deps = [
        "//kvtransfer/testing:log_recorder",
        "//kvtransfer/testing:nccl_double",
        "//kvtransfer/testing:sending_peer",
    ],
)
