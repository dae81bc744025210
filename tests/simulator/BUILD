load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_testonly = True)

# Time, the network and the model, which know nothing of the code under test.

baton_library(
    name = "random",
    deps = ["//base:clock"],
)

baton_library(
    name = "world",
    deps = [":random"],
)

baton_library(
    name = "network",
    deps = [
        ":world",
        "//base:stream_id",
        "@env//:protobuf",
    ],
)

baton_library(
    name = "model",
    deps = [
        ":random",
        "//backend:batch",
        "//backend:kv_store",
    ],
)

# The programs.

baton_library(name = "outcome")

baton_library(
    name = "scenario",
    deps = [
        ":model",
        ":world",
        "//kvtransfer:link_options",
        "//node:engine",
        "//router:router_core",
    ],
)

baton_library(
    name = "program",
    deps = [
        ":network",
        ":outcome",
        ":scenario",
    ],
)

baton_library(
    name = "block_audit",
    deps = ["//engine:scheduler"],
)

baton_library(
    name = "wires",
    deps = [
        ":block_audit",
        ":program",
        "//base:overloaded",
        "//kvtransfer:receiver_protocol",
    ],
)

baton_library(
    name = "node",
    deps = [
        ":block_audit",
        ":program",
        "//base:overloaded",
        "//node:node_core",
        "//text/grammar:guide_maker",
    ],
)

baton_library(
    name = "roles",
    srcs = [
        "decode.cc",
        "prefill.cc",
    ],
    deps = [
        ":node",
        ":wires",
        "//decode_node:decode_role",
        "//kvtransfer:receiver_protocol",
        "//kvtransfer:sender_protocol",
        "//prefill_node:prefill_role",
    ],
)

baton_library(
    name = "client",
    deps = [
        ":program",
        "//router:router_core",
    ],
)

baton_library(
    name = "router",
    deps = [
        ":client",
        "//router:router_core",
    ],
)

# A run.

baton_library(
    name = "cluster",
    deps = [
        ":roles",
        ":router",
    ],
)

baton_library(
    name = "faults",
    deps = [":cluster"],
)

baton_library(
    name = "workload",
    deps = [
        ":scenario",
        "//text/grammar:grammar_spec",
    ],
)

baton_library(
    name = "simulation",
    deps = [
        ":faults",
        ":workload",
    ],
)

cc_binary(
    name = "simulate",
    srcs = ["main.cc"],
    deps = [":simulation"],
)

baton_test(
    name = "simulation_test",
    size = "medium",
    deps = [":simulation"],
)
