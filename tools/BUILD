sh_test(
    name = "dev_test",
    size = "small",
    srcs = ["dev_test.sh"],
    data = ["//:dev"],
)

filegroup(
    name = "packaging",
    srcs = [
        "bundle.sh",
        "package.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)
