"""Short forms for the kinds of target that nearly every package has."""

def baton_library(name, deps = [], **kwargs):
    """A library of NAME.h and NAME.cc, whichever exist, unless `hdrs` or `srcs` say otherwise."""
    kwargs.setdefault("srcs", native.glob([name + ".cc"], allow_empty = True))
    kwargs.setdefault("hdrs", native.glob([name + ".h"], allow_empty = True))
    native.cc_library(name = name, linkstatic = True, deps = deps + ["@env//:absl"], **kwargs)

def baton_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest program of NAME.cc, unless `srcs` says otherwise."""
    kwargs.setdefault("srcs", [name + ".cc"])
    native.cc_test(name = name, size = size, deps = deps + ["//base:testing", "@env//:gtest_main"], **kwargs)

def baton_fuzzer(name, deps = [], data = []):
    """NAME.cc, which defines FuzzOne(), with the seed inputs in testdata/NAME/.

    `./dev fuzz` links it with libFuzzer. In any other build it is a quick test: see fuzz/replay.cc.
    """
    native.cc_test(
        name = name,
        size = "small",
        srcs = [name + ".cc"],
        data = data + native.glob(["testdata/{}/*".format(name)], allow_empty = False),
        env = {"BATON_FUZZ_SEEDS": "{}/testdata/{}".format(native.package_name(), name)},
        deps = deps + ["//bazel/fuzz"] + select({
            "//bazel/fuzz:enabled": ["//bazel/fuzz:libfuzzer"],
            "//conditions:default": ["//bazel/fuzz:replay"],
        }),
    )

def baton_process_test(name, size = "large", tags = [], **kwargs):
    """A baton_test that runs servers. Bazel sets cores aside for them, so that no compiler starves them."""
    baton_test(name = name, size = size, tags = tags + ["cpu:3"], **kwargs)
