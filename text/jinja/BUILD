load("//bazel:defs.bzl", "baton_fuzzer", "baton_library")

package(default_visibility = ["//text:__subpackages__"])

baton_library(name = "budget")

baton_library(
    name = "text",
    deps = ["//text:text_span"],
)

baton_library(
    name = "value",
    deps = [":text"],
)

baton_library(
    name = "from_json",
    deps = [
        ":budget",
        ":value",
    ],
)

baton_library(
    name = "strings",
    deps = [
        ":budget",
        ":value",
        "//base:status",
        "//text:utf8",
        "@env//:utf8proc",
    ],
)

baton_library(
    name = "syntax",
    deps = [":value"],
)

baton_library(
    name = "parser",
    srcs = [
        "expression_parser.cc",
        "expression_parser.h",
        "lexer.cc",
        "lexer.h",
        "parser.cc",
        "token_stream.cc",
        "token_stream.h",
    ],
    deps = [
        ":budget",
        ":strings",
        ":syntax",
        "//base:status",
        "//text:utf8",
    ],
)

baton_library(
    name = "operations",
    srcs = [
        "access.cc",
        "format.cc",
        "operators.cc",
    ],
    hdrs = [
        "access.h",
        "format.h",
        "operators.h",
    ],
    deps = [
        ":budget",
        ":strings",
        ":value",
        "//base:status",
        "//text:utf8",
        "@env//:utf8proc",
    ],
)

baton_library(
    name = "builtin",
    srcs = [
        "builtin.cc",
        "filters.cc",
        "functions.cc",
        "methods.cc",
        "predicates.cc",
        "scalar_filters.cc",
    ],
    deps = [
        ":budget",
        ":operations",
        ":strings",
        ":value",
        "//base:status",
        "//text:utf8",
    ],
)

baton_library(
    name = "evaluator",
    deps = [
        ":budget",
        ":builtin",
        ":operations",
        ":syntax",
        "//base:status",
    ],
)

baton_fuzzer(
    name = "template_fuzz",
    deps = [
        ":evaluator",
        ":from_json",
        ":parser",
        "//text:utf8",
    ],
)
