load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//cli:__pkg__"])

baton_library(
    name = "benchmark",
    deps = [
        ":client",
        ":options",
        ":printable",
        ":progress_bar",
        ":report_json",
        ":report_text",
        ":sweep_chart",
        "//base:status",
    ],
)

baton_library(
    name = "options",
    deps = [
        "//base:clock",
        "//base/security:options",
    ],
)

# What is sent, and when.

baton_library(name = "draws")

baton_library(
    name = "lines",
    deps = ["//text:utf8"],
)

baton_library(
    name = "mooncake",
    deps = [
        ":lines",
        "//base:status",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "prompt_maker",
    deps = [
        ":client",
        ":draws",
    ],
)

baton_library(
    name = "workload",
    deps = [
        ":client",
        ":draws",
        ":lines",
        ":mooncake",
        ":options",
        ":prompt_maker",
        "//base:status",
        "//base/files:file",
    ],
)

baton_library(
    name = "plan",
    deps = [
        ":draws",
        ":options",
        ":workload",
        "//base:status",
    ],
)

baton_library(
    name = "driver",
    deps = [
        ":client",
        ":plan",
        ":workload",
    ],
)

# Protocols.

baton_library(
    name = "client",
    deps = [
        "//base:clock",
        "//base:types",
    ],
)

baton_library(name = "sse")

baton_library(
    name = "openai_wire",
    deps = [
        ":client",
        ":options",
        ":sse",
        "//base:status",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "curl_loop",
    deps = [
        "//base:clock",
        "@env//:curl",
    ],
)

baton_library(
    name = "openai_client",
    deps = [
        ":client",
        ":curl_loop",
        ":openai_wire",
        ":options",
        "//base:status",
        "//base/http:certificates",
        "//base/security:api_keys",
    ],
)

baton_library(
    name = "grpc_client",
    deps = [
        ":client",
        ":options",
        "//base:router_channel",
        "//base:status",
        "//proto:inference_proto_grpc",
    ],
)

# Figures and reports.

baton_library(
    name = "summary",
    deps = [
        ":driver",
        ":options",
    ],
)

baton_library(
    name = "report",
    deps = [
        ":driver",
        ":options",
        ":plan",
        ":summary",
    ],
)

baton_library(
    name = "printable",
    deps = ["//text:utf8"],
)

baton_library(
    name = "report_text",
    deps = [
        ":printable",
        ":report",
    ],
)

baton_library(
    name = "report_json",
    deps = [
        ":printable",
        ":report",
    ],
)

baton_library(
    name = "chart",
    deps = [":printable"],
)

baton_library(
    name = "sweep_chart",
    deps = [
        ":chart",
        ":report",
        ":report_text",
    ],
)

baton_library(
    name = "progress_bar",
    deps = [
        ":driver",
        "//base:clock",
    ],
)

baton_test(
    name = "bench_test",
    srcs = [
        "benchmark_test.cc",
        "openai_wire_test.cc",
        "summary_test.cc",
        "workload_test.cc",
    ],
    deps = [
        ":benchmark",
        ":mooncake",
        ":openai_client",
        ":openai_wire",
        ":plan",
        ":printable",
        ":progress_bar",
        ":summary",
        "//base/files:file",
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//base/http:http_server",
    ],
)
