"""The clusters that the tests share. Each starts when it is first needed."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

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


@pytest.fixture(scope="session")
def generated(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Makes the public protos' Python modules importable."""
    folder = tmp_path_factory.mktemp("generated")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    protos = map(str, Path("proto/baton/v1").glob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto"]
    subprocess.run([*protoc, *outputs, *protos], check=True)
    sys.path.append(str(folder))
