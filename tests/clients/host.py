"""What tests need of the machine, beyond the environments that ./dev installs."""

import os
from typing import NoReturn

import pytest


def lacks(what: str) -> NoReturn:
    """Skips the test. CI may skip nothing, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"this machine lacks {what}")
