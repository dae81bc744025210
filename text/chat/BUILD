load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_test")

package(default_visibility = ["//text:users"])

baton_library(name = "syntax")

baton_library(name = "reply_delta")

baton_library(
    name = "reply_parser",
    srcs = [
        "call_reader.cc",
        "reply_parser.cc",
        "thinking_parser.cc",
        "tool_call_parser.cc",
    ],
    hdrs = [
        "call_reader.h",
        "marker_matcher.h",
        "reply_parser.h",
        "thinking_parser.h",
        "tool_call_parser.h",
    ],
    deps = [
        ":reply_delta",
        ":syntax",
        "//text/jinja:from_json",
    ],
)

baton_library(
    name = "reply_format",
    deps = [
        ":syntax",
        "//base:status",
        "//text:chat_template",
    ],
)

baton_library(
    name = "reply_plan",
    srcs = [
        "call_grammar.cc",
        "call_grammar.h",
        "reply_plan.cc",
    ],
    deps = [
        ":reply_format",
        ":reply_parser",
        ":syntax",
        "//base:status",
        "//text:conversation",
        "//text/grammar:grammar_spec",
        "//text/jinja:from_json",
        "//text/jinja:operations",
    ],
)

baton_library(
    name = "parser_testing",
    testonly = True,
    visibility = ["//visibility:private"],
    deps = [
        ":reply_parser",
        "//text:utf8",
    ],
)

baton_test(
    name = "chat_test",
    srcs = [
        "reply_format_test.cc",
        "reply_parser_test.cc",
        "reply_plan_test.cc",
    ],
    data = ["//text:testdata"],
    deps = [
        ":parser_testing",
        ":reply_format",
        ":reply_plan",
        "//base/files:file",
        "//text/grammar:compiler",
        "//text/grammar:match",
    ],
)

baton_fuzzer(
    name = "reply_parser_fuzz",
    deps = [
        ":parser_testing",
        "//text:utf8",
    ],
)
