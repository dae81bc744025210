load("//bazel:defs.bzl", "baton_library")

package(default_visibility = ["//text:__subpackages__"])

baton_library(
    name = "byte_level",
    deps = ["//text:utf8"],
)

baton_library(
    name = "decoder",
    deps = [":byte_level"],
)

baton_library(
    name = "regex",
    deps = [
        "//base:status",
        "@env//:pcre2",
    ],
)

baton_library(
    name = "added_tokens",
    deps = [
        ":regex",
        "//base:types",
        "//text:text_span",
        "//text:utf8",
    ],
)

baton_library(
    name = "normalizer",
    deps = [
        "//text:text_span",
        "//text:utf8",
        "@env//:utf8proc",
    ],
)

baton_library(
    name = "pre_tokenizer",
    deps = [
        ":byte_level",
        ":regex",
        "//base:overloaded",
        "//base:status",
        "//text:utf8",
        "@env//:utf8proc",
    ],
)

baton_library(
    name = "bpe",
    deps = [
        ":decoder",
        "//base:types",
        "//text:utf8",
    ],
)

baton_library(
    name = "stages",
    deps = [
        ":added_tokens",
        ":bpe",
        ":decoder",
        ":normalizer",
        ":pre_tokenizer",
        "//base:types",
    ],
)

baton_library(
    name = "tokenizer_json",
    deps = [
        ":stages",
        "//base:status",
        "//text:json_fields",
        "//text:utf8",
    ],
)
