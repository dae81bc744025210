filegroup(
    name = "chart",
    srcs = glob(["helm/baton/**"]),
    visibility = ["//tests/deploy:__pkg__"],
)
