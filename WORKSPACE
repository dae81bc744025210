workspace(name = "baton")

load("//bazel:clients.bzl", "clients_repository")
load("//bazel:cuda.bzl", "cuda_repository")
load("//bazel:env.bzl", "env_repository")

# Bazel's built-in packages load these three. Local stand-ins keep it from downloading them.
[
    local_repository(
        name = name,
        path = "bazel/stubs/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]

env_repository(name = "env")

# Only --config=fuzz reaches this one, for its toolchain.
env_repository(
    name = "clang",
    clang_variable = "BATON_FUZZ_ENV",
)

clients_repository(name = "clients")

# Only --config=cuda reaches this one.
cuda_repository(name = "cuda")

register_toolchains("@env//:toolchain")
