load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_process_test", "baton_test")

HARNESS = ["//tests/harness:__pkg__"]

cc_binary(
    name = "baton",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":flags",
        ":process_options",
        ":process_setup",
        ":terminal_text",
        "//base:status",
        "//proto:health_proto",
    ],
)

baton_library(
    name = "flags",
    srcs = [
        "bench_flags.h",
        "client_flags.h",
        "flag_kinds.h",
        "flags.cc",
        "parse_words.h",
        "rank_flags.h",
        "security_flags.h",
    ],
    # This runs once, and optimising CLI11 takes most of a minute.
    copts = ["-O0"],
    deps = [
        ":bench",
        ":chat",
        ":config_file",
        ":process_options",
        ":roles",
        ":serve",
        ":status",
        ":version",
        "//base:status",
        "//base/security:api_keys",
        "//text:utf8",
        "//text/chat:reply_format",
    ],
)

baton_library(
    name = "config_file",
    deps = [
        ":yaml",
        "//base:status",
        "//base/files:small_file",
    ],
)

baton_library(
    name = "yaml",
    deps = [
        "//base:status",
        "//text:utf8",
    ],
)

baton_library(
    name = "process_options",
    deps = [
        ":log_sink",
        ":process_setup",
        "//base:grpc_setup",
        "//base/security:options",
    ],
)

baton_library(
    name = "bench",
    deps = [
        ":process_setup",
        "//bench:benchmark",
        "//bench:grpc_client",
        "//bench:openai_client",
        "//bench:options",
    ],
)

baton_library(
    name = "chat",
    deps = [
        ":process_setup",
        ":terminal_text",
        "//base:router_channel",
        "//base:status",
        "//base/security:options",
        "//proto:inference_proto_grpc",
        "//text:utf8",
    ],
)

baton_library(
    name = "status",
    deps = [
        ":status_table",
        "//base:status",
        "//router:status_client",
    ],
)

baton_library(
    name = "status_table",
    deps = [
        ":terminal_text",
        "//proto:cluster_proto",
    ],
)

baton_library(
    name = "roles",
    deps = [
        ":node_role",
        ":process_options",
        ":reserved_port",
        ":stop_request",
        "//base:status",
        "//decode_node:decode_server",
        "//kvtransfer:kv_rank",
        "//kvtransfer:transfer",
        "//metrics:json_log",
        "//node:node_options",
        "//prefill_node:prefill_server",
        "//ranks:follower",
        "//router:router_server",
    ],
)

baton_library(
    name = "serve",
    deps = [
        ":chat",
        ":placement",
        ":reserved_port",
        ":roles",
        ":supervisor",
        ":terminal_text",
        "//backend/cpu:resources",
        "//base:status",
        "//base/security:api_keys",
        "//base/security:tls_identity",
        "//checkpoint",
        "//engine:memory_plan",
        "//engine/speculative:drafter_files",
        "//kvtransfer:link_options",
        "//model:rank",
        "//node:loaded_model",
        "//ranks:rank_device",
    ],
)

baton_library(
    name = "placement",
    visibility = HARNESS + ["//tests/benchmarks:__pkg__"],
    deps = [
        ":role_ranks",
        "//backend/cuda:cuda_backend",
        "//base:child",
        "//base:units",
        "//kvtransfer:transfer",
    ],
)

baton_library(
    name = "role_ranks",
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":node_role",
        "//backend:rank_layout",
    ],
)

baton_library(
    name = "supervisor",
    deps = [
        ":reserved_port",
        ":restart_policy",
        ":stop_request",
        "//base:child",
        "//base:status",
    ],
)

baton_library(
    name = "restart_policy",
    deps = ["//base:clock"],
)

baton_library(
    name = "stop_request",
    deps = [
        ":process_setup",
        "//base:clock",
    ],
)

baton_library(
    name = "reserved_port",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base:grpc_setup",
        "//base:status",
    ],
)

baton_library(
    name = "process_setup",
    deps = [":log_sink"],
)

baton_library(
    name = "log_sink",
    deps = [
        ":terminal_text",
        "//metrics:json_log",
    ],
)

baton_library(name = "node_role")

baton_library(name = "terminal_text")

baton_library(
    name = "version",
    local_defines = select({
        "//bazel:cuda": ["BATON_WITH_CUDA"],
        "//conditions:default": [],
    }),
    deps = ["//base:version"],
)

baton_test(
    name = "cli_test",
    srcs = [
        "bench_flags_test.cc",
        "config_file_test.cc",
        "flags_test.cc",
        "placement_test.cc",
        "rank_flags_test.cc",
        "restart_policy_test.cc",
        "status_table_test.cc",
        "yaml_test.cc",
    ],
    deps = [
        ":flags",
        ":placement",
        ":restart_policy",
        ":status_table",
        ":terminal_text",
        ":yaml",
        "//base/files:temp_folder",
    ],
)

baton_fuzzer(
    name = "yaml_fuzz",
    deps = [":yaml"],
)

baton_process_test(
    name = "program_test",
    deps = [
        "//base/files:temp_folder",
        "//tests/fixtures",
        "//tests/harness:cluster",
    ],
)

baton_process_test(
    name = "bench_test",
    deps = [
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//tests/fixtures",
        "//tests/harness:cluster",
    ],
)
