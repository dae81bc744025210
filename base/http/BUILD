load("//bazel:defs.bzl", "baton_library", "baton_test")

package(default_visibility = ["//visibility:public"])

baton_library(
    name = "certificates",
    deps = ["//base/files:file"],
)

baton_library(
    name = "http_server",
    srcs = [
        "client_socket.cc",
        "client_socket.h",
        "connection.cc",
        "connection.h",
        "http_server.cc",
        "mailbox.h",
        "request_parser.cc",
        "request_parser.h",
        "responder.cc",
        "responder.h",
    ],
    # Without it, calls that take an error code also return a copy of it.
    local_defines = ["BOOST_ASIO_NO_DEPRECATED"],
    deps = [
        "//base:clock",
        "//base:header_lookup",
        "//base:percent",
        "//base:status",
        "//base/security:api_keys",
        "//base/security:tls_identity",
        "@env//:ssl",
    ],
)

baton_library(
    name = "probes",
    deps = [":http_server"],
)

baton_test(
    name = "http_server_test",
    deps = [
        ":http_server",
        ":probes",
        "//base/security:api_keys",
    ],
)
