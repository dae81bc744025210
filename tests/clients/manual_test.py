"""The examples of docs/api.md work as they are written, on the model that `baton serve` chooses."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import PATIENCE_SECONDS, REAL_MODEL, Cluster, serve

BLOCKS = re.findall(r"^```sh\n(.*?)^```", Path("docs/api.md").read_text(), re.DOTALL | re.MULTILINE)
EXAMPLES = [
    command
    for block in BLOCKS
    for command in block.split("\n\n")
    if command.startswith(("curl ", "grpcurl "))
]
assert EXAMPLES


@pytest.fixture(scope="module")
def default() -> Iterator[Cluster]:
    with serve(REAL_MODEL) as cluster:
        yield cluster


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_an_example_gets_a_whole_reply(default: Cluster, number: int) -> None:
    command = EXAMPLES[number].replace("localhost:8000", f"--noproxy '*' {default.router.url}")
    command = command.replace("localhost:50051", default.router.grpc_address)
    assert default.router.url in command or default.router.grpc_address in command
    output = subprocess.check_output(command, shell=True, text=True, timeout=PATIENCE_SECONDS)
    print(command, output)
    assert re.search(r'"finish_reason": ?"', output) and '{"error"' not in output
