load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

LIBRARIES = "{libraries}"

TOOLS = "{prefix}/bin/x86_64-conda-linux-gnu-"

# Empty, or an environment whose clang compiles against GCC's standard library and sysroot.
CLANG = "{clang}"

CLANG_FLAGS = [
    "--no-default-config",
    "--target=x86_64-conda-linux-gnu",
    "--gcc-toolchain={prefix}",
    "--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
] if CLANG else []

[cc_library(
    name = name,
    linkopts = flags,
) for name, flags in LIBRARIES.items()]

exports_files([
    "grpc_cpp_plugin",
    "protoc",
])

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = CLANG_FLAGS + [
        "-isystem",
        "{prefix}/include",
        "-fstack-protector-strong",
        # The compiler may not fuse a multiply and an add by itself: two code paths that must give
        # the same bits could then differ.
        "-ffp-contract=off",
        "-Wall",
        "-Wextra",
        "-Wshadow=local",
        "-Wno-missing-field-initializers",
        "-Wno-sign-compare",
        "-Werror",
    ],
    compiler = "clang" if CLANG else "gcc",
    cpu = "k8",
    cxx_builtin_include_directories = ["{prefix}"] + ([CLANG] if CLANG else []),
    cxx_flags = ["-std=c++20"],
    host_system_name = "local",
    link_flags = CLANG_FLAGS + [
        "-L{prefix}/lib",
        "-Wl,-rpath,{prefix}/lib",
        "-Wl,--as-needed,--gc-sections,-z,relro,-z,now",
        "-pthread",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
        "-ldl",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {tool: TOOLS + tool for tool in [
        "ar",
        "cpp",
        "gcc",
        "gcov",
        "ld",
        "llvm-cov",
        "nm",
        "objcopy",
        "objdump",
        "strip",
    ]} | ({"gcc": CLANG + "/bin/clang"} if CLANG else {}),
    toolchain_identifier = "conda",
)

filegroup(name = "empty")

cc_toolchain(
    name = "cc",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
