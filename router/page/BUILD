load("//bazel:defs.bzl", "baton_library")

# The page as a raw string literal.
genrule(
    name = "page_html",
    srcs = ["page.html"],
    outs = ["page_html.inc"],
    cmd = """(printf 'R"page(' && cat $< && echo ')page"') >$@""",
)

baton_library(
    name = "page",
    srcs = [
        "page.cc",
        "page_html.inc",
    ],
    visibility = ["//router:__pkg__"],
    deps = [
        "//base/http:http_server",
        "//base/http:probes",
        "@env//:crypto",
    ],
)
