load("//bazel:defs.bzl", "baton_library", "baton_process_test", "baton_test")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

baton_library(
    name = "client",
    testonly = True,
    deps = [
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//base:testing",
        "//proto:inference_proto_grpc",
        "//tests/harness:cluster",
    ],
)

baton_library(
    name = "http_answer",
    testonly = True,
    copts = ["-O0"],
    deps = [
        ":client",
        "//tests/harness:http_client",
    ],
)

baton_library(
    name = "scenario",
    testonly = True,
    copts = ["-O0"],
    deps = [
        ":client",
        "//base/files:temp_folder",
        "//tests/fixtures",
    ],
)

baton_library(
    name = "saboteur",
    testonly = True,
    deps = [
        "//base:testing",
        "//tests/harness:cluster",
    ],
)

baton_library(
    name = "scoring",
    testonly = True,
    deps = ["//engine:runner"],
)

baton_test(
    name = "golden_test",
    size = "medium",
    deps = [
        ":scoring",
        "//backend/cpu:cpu_backend",
        "//backend/cuda:cuda_backend",
        "//engine:model_runner",
        "//tests/fixtures",
        "//tests/fixtures:real_model",
    ],
)

# The real model would take minutes on the emulator.
baton_test(
    name = "emulated_golden_test",
    size = "medium",
    srcs = ["golden_test.cc"],
    args = ["--gtest_filter=*_cuda-*smollm2*"],
    deps = [
        ":scoring",
        "//backend/cpu:cpu_backend",
        "//backend/cuda/emulator:emulated_backend",
        "//engine:model_runner",
        "//tests/fixtures",
        "//tests/fixtures:real_model",
    ],
)

baton_test(
    name = "node_server_test",
    size = "medium",
    deps = [
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//cli:reserved_port",
        "//decode_node:decode_server",
        "//node:role_testing",
        "//proto:health_proto",
        "//proto:node_proto_grpc",
        "//tests/fixtures",
        "//tests/harness:http_client",
    ],
)

baton_process_test(
    name = "job_rules_test",
    size = "medium",
    deps = [
        "//base:grpc_setup",
        "//base:grpc_streams",
        "//cli:reserved_port",
        "//decode_node:decode_server",
        "//prefill_node:prefill_server",
        "//proto:node_proto_grpc",
        "//tests/fixtures",
        "//text:tokenizer",
        "//text/grammar:grammar_spec",
    ],
)

DRAFTING_DEPS = [
    "//backend/cpu:cpu_backend",
    "//base/files:temp_folder",
    "//engine:model_runner",
    "//engine:scheduler",
    "//engine/speculative:network_drafter",
    "//tests/fixtures",
]

baton_test(
    name = "drafting_test",
    size = "medium",
    deps = DRAFTING_DEPS + ["//backend/cuda:cuda_backend"],
)

# Thousands of requests would take minutes on the emulator.
baton_test(
    name = "emulated_drafting_test",
    size = "medium",
    srcs = ["drafting_test.cc"],
    args = ["--gtest_filter=*/cuda-*Frequencies*"],
    deps = DRAFTING_DEPS + ["//backend/cuda/emulator:emulated_backend"],
)

baton_process_test(
    name = "same_tokens_test",
    deps = [
        ":client",
        "//tests/fixtures",
        "//tests/fixtures:real_model",
    ],
)

baton_library(
    name = "fp8_checkpoint",
    testonly = True,
    deps = [
        ":checkpoint_writer",
        "//checkpoint:quantize",
        "//tests/fixtures",
    ],
)

baton_process_test(
    name = "fp8_test",
    deps = [
        ":client",
        ":fp8_checkpoint",
        "//tests/fixtures",
    ],
)

baton_process_test(
    name = "large_shape_test",
    deps = [
        ":client",
        "//tests/fixtures",
    ],
)

baton_process_test(
    name = "cluster_test",
    deps = [
        ":scenario",
        "//tests/fixtures:real_model",
        "//tests/harness:http_client",
    ],
)

baton_process_test(
    name = "speculation_test",
    deps = [
        ":client",
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//tests/fixtures",
    ],
)

baton_process_test(
    name = "acceptance_test",
    deps = [
        ":client",
        "//base/files:json_file",
        "//tests/fixtures",
    ],
)

baton_process_test(
    name = "operations_test",
    srcs = [
        "discovery_test.cc",
        "drain_test.cc",
        "failover_test.cc",
        "overload_test.cc",
    ],
    deps = [
        ":http_answer",
        ":scenario",
    ],
)

baton_process_test(
    name = "chaos_test",
    deps = [
        ":http_answer",
        ":saboteur",
        ":scenario",
    ],
)

baton_library(
    name = "rank_layouts",
    testonly = True,
    deps = [
        "//backend:rank_layout",
        "//tests/harness:server",
    ],
)

baton_process_test(
    name = "rank_tokens_test",
    copts = ["-O0"],
    deps = [
        ":rank_layouts",
        ":scenario",
    ],
)

baton_process_test(
    name = "rank_faults_test",
    copts = ["-O0"],
    deps = [
        ":rank_layouts",
        ":scenario",
        "//ranks:vigil",
    ],
)

baton_process_test(
    name = "group_runner_test",
    size = "medium",
    copts = ["-O0"],
    data = ["//cli:baton"],
    deps = [
        "//base/files:temp_folder",
        "//ranks:group_runner",
        "//tests/fixtures",
        "//tests/harness:process",
    ],
)

baton_process_test(
    name = "unlike_ranks_test",
    copts = ["-O0"],
    deps = [
        ":rank_layouts",
        ":scenario",
        "//cli:role_ranks",
    ],
)

baton_library(
    name = "checkpoint_writer",
    testonly = True,
    deps = [
        "//base:status",
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//checkpoint",
        "//checkpoint:safetensors",
    ],
)

baton_library(
    name = "wide_checkpoint",
    testonly = True,
    copts = ["-O0"],
    deps = [
        ":checkpoint_writer",
        "//tests/fixtures",
    ],
)

baton_library(
    name = "rank_rig",
    testonly = True,
    deps = [
        "//backend/cpu:cpu_backend",
        "//backend/cpu:shared_memory_collectives",
        "//engine:model_runner",
    ],
)

baton_library(
    name = "rank_accuracy_cases",
    testonly = True,
    srcs = ["rank_accuracy_test.cc"],
    hdrs = ["load_ranks.h"],
    copts = ["-O0"],
    deps = [
        ":fp8_checkpoint",
        ":rank_rig",
        ":scoring",
        ":wide_checkpoint",
        "//base:testing",
        "//engine:scheduler",
        "//engine/speculative:network_drafter",
    ],
    alwayslink = True,
)

baton_process_test(
    name = "rank_accuracy_test",
    srcs = ["load_cpu_ranks.cc"],
    deps = [":rank_accuracy_cases"],
)

# One layout that has both axes, because the emulator is slow.
baton_test(
    name = "emulated_ranks_test",
    size = "medium",
    srcs = ["load_emulated_ranks.cc"],
    args = ["--gtest_filter=*KvHeadsByLayer/t2c2i16:*MultiStepMtp*/t2c2i16"],
    deps = [
        ":rank_accuracy_cases",
        "//backend/cuda/emulator:emulated_backend",
    ],
)

# The GPU kit runs every layout. One shows that the program works.
baton_process_test(
    name = "rank_processes_test",
    srcs = ["load_rank_processes.cc"],
    args = ["--gtest_filter=*/t2c2i16"],
    deps = [
        ":rank_accuracy_cases",
        "//ranks:follower",
        "//ranks:group_runner",
        "//tests/harness:cluster",
    ],
)
