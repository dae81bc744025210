# Each has a target of its own, because it has inputs that the others lack.
APART = [
    "install_test.py",
    "logs_test.py",
    "metrics_test.py",
    "page_test.py",
]

DATA = glob(
    [
        "*.jinja",
        "*.py",
    ],
    exclude = ["*_test.py"],
) + [
    "pytest.ini",
    "//cli:baton",
    "//proto:public_protos",
    "//tests/fixtures:data",
]

sh_test(
    name = "clients_test",
    size = "large",
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/main.py"],
    data = DATA + ["//:docs/api.md"] + glob(
        ["*_test.py"],
        exclude = APART,
    ),
    # As in baton_process_test.
    tags = ["cpu:3"],
)

sh_test(
    name = "observability_test",
    size = "medium",
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/main.py"],
    data = DATA + [
        "logs_test.py",
        "metrics_test.py",
        "//:docs/metrics.md",
    ],
    env_inherit = ["CI"],
    tags = ["cpu:3"],
)

sh_test(
    name = "install_test",
    size = "medium",
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/main.py"],
    data = DATA + [
        "install_test.py",
        "//:manual",
        "//tools:packaging",
    ],
    env_inherit = [
        "BATON_BUILD_ENV",
        "CI",
    ],
    tags = ["cpu:3"],
)

sh_test(
    name = "page_test",
    size = "medium",
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/main.py"],
    data = DATA + ["page_test.py"],
    env_inherit = ["CI"],
    tags = ["cpu:3"],
)

sh_binary(
    name = "screenshot",
    testonly = True,
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/screenshot.py"],
    data = DATA,
)

sh_binary(
    name = "scaling",
    testonly = True,
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/scaling.py"],
    data = DATA,
)
