sh_test(
    name = "deploy_test",
    size = "large",
    srcs = ["@clients//:deploy_python.sh"],
    args = ["tests/deploy/main.py"],
    data = glob([
        "*.py",
        "*.yaml",
    ]) + [
        "pytest.ini",
        "//:manual",
        "//cli:baton",
        "//deploy:chart",
        "//tests/fixtures:data",
    ],
    env_inherit = ["CI"],
    # As in baton_process_test.
    tags = ["cpu:3"],
)
