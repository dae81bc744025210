load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_test")

package(default_visibility = ["//visibility:private"])

USERS = [
    "//engine:__subpackages__",
    "//node:__subpackages__",
    "//text:users",
]

baton_library(
    name = "grammar_spec",
    visibility = USERS,
)

baton_library(name = "budget")

baton_library(name = "char_set")

baton_library(
    name = "char_dfa",
    deps = [
        ":budget",
        ":char_set",
        "//text:utf8",
    ],
)

baton_library(
    name = "regex_parser",
    deps = [
        ":budget",
        ":char_set",
        "//base:status",
        "//text:utf8",
    ],
)

baton_library(
    name = "regex",
    deps = [
        ":char_dfa",
        ":regex_parser",
    ],
)

baton_library(name = "json")

baton_library(
    name = "numbers",
    deps = [
        ":json",
        ":regex",
    ],
)

baton_library(name = "formats")

baton_library(
    name = "value_types",
    deps = [":json"],
)

baton_library(
    name = "schema_reader",
    deps = [
        ":budget",
        ":formats",
        ":value_types",
        "//base:percent",
        "//text:utf8",
    ],
)

baton_library(
    name = "value_rules",
    deps = [
        ":numbers",
        ":schema_reader",
    ],
)

baton_library(
    name = "one_of",
    deps = [":value_rules"],
)

baton_library(
    name = "grammar",
    deps = [":budget"],
)

baton_library(
    name = "builder",
    deps = [":grammar"],
)

baton_library(
    name = "speller",
    deps = [
        ":builder",
        ":json",
        ":regex",
    ],
)

baton_library(
    name = "json_rules",
    deps = [
        ":speller",
        ":value_rules",
    ],
)

baton_library(
    name = "schema_compiler",
    deps = [
        ":json_rules",
        ":one_of",
    ],
)

baton_library(
    name = "match",
    visibility = ["//text/chat:__pkg__"],
    deps = [":grammar"],
)

baton_library(
    name = "compiler",
    visibility = USERS,
    deps = [
        ":grammar_spec",
        ":match",
        ":schema_compiler",
    ],
)

baton_library(
    name = "vocabulary",
    deps = [
        ":builder",
        ":match",
        "//base:token_mask",
    ],
)

baton_library(
    name = "guide",
    visibility = USERS,
    deps = [":vocabulary"],
)

baton_library(
    name = "guide_maker",
    visibility = USERS,
    deps = [
        ":compiler",
        ":guide",
    ],
)

baton_library(
    name = "testing",
    testonly = True,
    deps = [":compiler"],
)

baton_test(
    name = "grammar_test",
    srcs = [
        "guide_test.cc",
        "property_test.cc",
        "schema_test.cc",
    ],
    deps = [
        ":guide_maker",
        ":testing",
        "@env//:pcre2",
    ],
)

baton_fuzzer(
    name = "schema_fuzz",
    deps = [":testing"],
)
