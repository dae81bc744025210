alias(
    name = "baton",
    actual = "//cli:baton",
)

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/**"]),
    visibility = ["//tests:__subpackages__"],
)

exports_files([
    ".clang-tidy",
    "dev",
    "docs/api.md",
    "docs/metrics.md",
])
