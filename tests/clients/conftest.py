"""The clusters that the tests share. Each starts when it is first needed."""

from collections.abc import Iterator

import pytest
from cluster import FIXTURES, REAL_MODEL, WITH_TOOLS, Cluster, serve


@pytest.fixture(scope="session")
def tiny() -> Iterator[Cluster]:
    """Random weights: about any token is as likely as any other, half characters included."""
    with serve(FIXTURES / "llama") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def real() -> Iterator[Cluster]:
    """SmolLM2, with a template that knows tools."""
    with serve(REAL_MODEL, *WITH_TOOLS) as cluster:
        yield cluster
