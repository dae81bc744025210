alias(
    name = "baton",
    actual = "//cli:baton",
)

exports_files([
    ".clang-tidy",
    "dev",
    "docs/api.md",
])
