"""Runs this folder's tests under Bazel. --test_filter is an expression for pytest's -k."""

import os
import sys

import pytest

if __name__ == "__main__":
    flags = [
        f"--basetemp={os.environ['TEST_TMPDIR']}/pytest",
        f"--junitxml={os.environ['XML_OUTPUT_FILE']}",
        "-k",
        os.environ.get("TESTBRIDGE_TEST_ONLY", ""),
    ]
    sys.exit(pytest.main([os.path.dirname(__file__), *flags, *sys.argv[1:]]))
