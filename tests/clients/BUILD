DATA = glob([
    "*.jinja",
    "*.py",
]) + [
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
    data = DATA + ["//:docs/api.md"],
    # As in baton_process_test.
    tags = ["cpu:3"],
)

sh_binary(
    name = "scaling",
    testonly = True,
    srcs = ["@clients//:python.sh"],
    args = ["tests/clients/scaling.py"],
    data = DATA,
)
