load("//bazel:defs.bzl", "baton_fuzzer", "baton_library", "baton_test")

USERS = [
    "//ranks:__subpackages__",
    "//cli:__subpackages__",
    "//decode_node:__subpackages__",
    "//engine:__subpackages__",
    "//model:__subpackages__",
    "//node:__subpackages__",
    "//prefill_node:__subpackages__",
    "//router:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
]

baton_library(
    name = "checkpoint",
    visibility = USERS,
    deps = [
        ":digest",
        ":local_folder",
        ":model_config",
        ":model_files",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "model_files",
    visibility = USERS,
    deps = [
        ":dummy_weights",
        ":local_folder",
        ":stored_weights",
        ":weights",
        "//base:status",
        "//base/files:file",
        "//checkpoint/hub:names",
        "//checkpoint/hub:snapshot",
    ],
)

baton_library(
    name = "model_config",
    visibility = USERS,
    deps = [
        ":config_fields",
        ":digest",
        ":quantization_config",
        ":rope_config",
        "//base:status",
        "//base:types",
        "//base/files:file",
    ],
)

baton_library(
    name = "sampling_defaults",
    visibility = USERS,
    deps = [
        ":config_fields",
        "//base:status",
        "//base/files:file",
    ],
)

baton_library(
    name = "eagle3_config",
    visibility = USERS,
    deps = [":model_config"],
)

baton_library(
    name = "rope",
    visibility = USERS,
    deps = [":model_config"],
)

baton_library(
    name = "weights",
    visibility = USERS,
    deps = [
        ":digest",
        "//base:bf16",
        "//base:fp8",
    ],
)

baton_library(
    name = "quantize",
    visibility = USERS,
    deps = [
        ":computed_array",
        ":parallel_for",
        ":weights",
    ],
)

baton_library(
    name = "quantization_config",
    deps = [":config_fields"],
)

baton_library(
    name = "rope_config",
    deps = [
        ":config_fields",
        "//base:overloaded",
    ],
)

baton_library(
    name = "local_folder",
    deps = [
        "//base/files:file",
        "//checkpoint/hub:names",
    ],
)

baton_library(
    name = "computed_array",
    deps = [
        ":parallel_for",
        ":weights",
    ],
)

baton_library(
    name = "config_fields",
    deps = [
        "//base:status",
        "//base/files:json_file",
    ],
)

baton_library(
    name = "digest",
    visibility = USERS + ["//checkpoint:__subpackages__"],
    deps = ["@env//:xxhash"],
)

baton_library(
    name = "dummy_weights",
    deps = [
        ":computed_array",
        ":digest",
        ":weights",
    ],
)

baton_library(name = "parallel_for")

baton_library(
    name = "safetensors",
    visibility = ["//tests:__pkg__"],
    deps = [
        ":weights",
        "//base:status",
        "//base/files:file",
        "//base/files:json_file",
        "//checkpoint/hub:names",
    ],
)

baton_library(
    name = "stored_weights",
    deps = [
        ":computed_array",
        ":digest",
        ":parallel_for",
        ":safetensors",
        ":weights",
        "//base:status",
        "//base/files:file",
    ],
)

baton_test(
    name = "checkpoint_test",
    srcs = [
        "checkpoint_test.cc",
        "model_config_test.cc",
        "sampling_defaults_test.cc",
        "weights_test.cc",
    ],
    deps = [
        ":checkpoint",
        ":dummy_weights",
        ":eagle3_config",
        ":model_config",
        ":quantize",
        ":rope",
        ":sampling_defaults",
        ":stored_weights",
        "//base/files:file",
        "//base/files:json_file",
        "//base/files:temp_folder",
        "//checkpoint/hub:mock_hub",
        "//tests/fixtures",
    ],
)

baton_fuzzer(
    name = "safetensors_fuzz",
    deps = [":safetensors"],
)
