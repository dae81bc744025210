load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_test")

package(default_visibility = [":users"])

package_group(
    name = "users",
    packages = [
        "//bench/...",
        "//cli/...",
        "//router/...",
        "//tests/...",
        "//text/...",
    ],
)

baton_library(name = "utf8")

baton_library(
    name = "json_text",
    visibility = [
        ":users",
        "//metrics:__pkg__",
    ],
    deps = [
        ":utf8",
        "//base:types",
    ],
)

baton_library(name = "text_span")

baton_library(name = "stop_strings")

baton_library(
    name = "json_fields",
    visibility = [":__subpackages__"],
)

baton_library(
    name = "tokenizer_config",
    visibility = ["//visibility:private"],
    deps = [
        ":json_fields",
        "//base:status",
        "//base/files:file",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "tokenizer",
    visibility = [
        ":users",
        "//node:__pkg__",
    ],
    deps = [
        ":json_fields",
        ":text_span",
        ":tokenizer_config",
        ":utf8",
        "//base:status",
        "//base:types",
        "//base/files:json_file",
        "//text/stages",
        "//text/stages:byte_level",
        "//text/stages:tokenizer_json",
    ],
)

baton_library(
    name = "detokenizer",
    deps = [
        ":tokenizer",
        ":utf8",
        "//base:types",
    ],
)

baton_library(
    name = "conversation",
    deps = [":text_span"],
)

baton_library(
    name = "chat_template",
    srcs = [
        "chat_template.cc",
        "template_files.cc",
        "template_files.h",
        "template_variables.cc",
        "template_variables.h",
    ],
    deps = [
        ":conversation",
        ":json_fields",
        ":tokenizer_config",
        ":utf8",
        "//base:status",
        "//base/files:file",
        "//base/files:json_file",
        "//text/chat:syntax",
        "//text/jinja:budget",
        "//text/jinja:evaluator",
        "//text/jinja:from_json",
        "//text/jinja:parser",
        "//text/jinja:strings",
        "//text/jinja:value",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob([
        "testdata/**/*.jinja",
        "testdata/**/*.json",
    ]),
)

baton_test(
    name = "chat_template_test",
    size = "medium",  # May download the real model.
    srcs = [
        "chat_golden_test.cc",
        "chat_template_test.cc",
        "template_files_test.cc",
        "user_text_test.cc",
    ],
    data = [":testdata"],
    deps = [
        ":chat_template",
        ":tokenizer",
        "//base/files:file",
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//tests/fixtures:real_model",
    ],
)

baton_test(
    name = "text_test",
    srcs = [
        "plain_spans_test.cc",
        "streaming_test.cc",
        "tokenizer_test.cc",
    ],
    data = [":testdata"],
    deps = [
        ":detokenizer",
        ":stop_strings",
        ":tokenizer",
        ":utf8",
        "//base/files:temp_folder",
    ],
)

baton_test(
    name = "golden_test",
    size = "medium",  # May download the real model.
    data = [":testdata"],
    deps = [
        ":detokenizer",
        ":tokenizer",
        "//base/files:json_file",
        "//tests/fixtures:real_model",
    ],
)

baton_fuzzer(
    name = "tokenizer_fuzz",
    data = [":testdata"],
    deps = [
        ":detokenizer",
        ":tokenizer",
        ":utf8",
    ],
)

cc_binary(
    name = "tokenizer_benchmark",
    srcs = ["tokenizer_benchmark.cc"],
    deps = [
        ":tokenizer",
        "//base:status",
        "//base/files:file",
    ],
)
