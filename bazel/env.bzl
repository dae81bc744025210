"""Turns the conda environment of env/build.yml into a C++ toolchain and one target per library."""

# Target name: pkg-config packages. Header-only libraries (Boost, CLI11, JSON) need no target.
_LIBRARIES = {
    "benchmark": ["benchmark"],
    "crypto": ["libcrypto"],
    "curl": ["libcurl"],
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gmock"],
    "gtest_main": ["gmock_main"],
    "hwy": ["libhwy"],
    "pcre2": ["libpcre2-8"],
    "prometheus": ["prometheus-cpp-core"],
    "protobuf": ["protobuf"],
    "ssl": ["libssl", "libcrypto"],
    "utf8proc": ["libutf8proc"],
    "xxhash": ["libxxhash"],
}

def _link_flags(ctx, prefix, packages):
    result = ctx.execute(
        [prefix + "/bin/pkg-config", "--libs-only-l"] + packages,
        environment = {"PKG_CONFIG_PATH": prefix + "/lib/pkgconfig"},
    )
    if result.return_code:
        fail(result.stderr)
    return {flag: None for flag in result.stdout.strip().split(" ") if flag}.keys()

def _env_repository_impl(ctx):
    prefix = ctx.getenv("BATON_BUILD_ENV")
    if not prefix:
        fail("BATON_BUILD_ENV is not set. Run Bazel as `./dev bazel ARGS`.")
    flags = {name: _link_flags(ctx, prefix, packages) for name, packages in _LIBRARIES.items()}
    flags["absl"] = [
        "-l" + library.basename.removeprefix("lib").removesuffix(".so")
        for library in sorted(ctx.path(prefix + "/lib").readdir(), key = str)
        if library.basename.startswith("libabsl_") and library.basename.endswith(".so")
    ]
    flags["grpc_reflection"] = ["-Wl,--push-state,--no-as-needed,-lgrpc++_reflection,--pop-state"]
    for tool in ["protoc", "grpc_cpp_plugin"]:
        ctx.symlink(prefix + "/bin/" + tool, tool)
    ctx.template("BUILD", Label("env.BUILD"), {
        "\"{libraries}\"": repr(flags),
        "{clang}": ctx.getenv(ctx.attr.clang_variable, "") if ctx.attr.clang_variable else "",
        "{prefix}": prefix,
    })

env_repository = repository_rule(
    attrs = {"clang_variable": attr.string(doc = "Names an environment whose clang replaces GCC.")},
    implementation = _env_repository_impl,
)
