cc_library(
    name = "tsan",
    srcs = ["prebuilt_libraries.cc"],
    linkstatic = True,
    # Links only with ThreadSanitizer's runtime.
    tags = ["manual"],
    visibility = ["//visibility:public"],
    alwayslink = True,
)
