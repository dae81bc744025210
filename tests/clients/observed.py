"""What an operator sees of a process: its series and its JSON log."""

import json
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from cluster import PROGRAM

WAIT_SECONDS = 60
HTTP = httpx.Client(headers={"Connection": "close"}, timeout=WAIT_SECONDS, trust_env=False)
T = TypeVar("T")


def wait_for(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + WAIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def scrape(url: str) -> str:
    """Empty while nothing listens."""
    try:
        return HTTP.get(f"{url}/metrics").text
    except httpx.ConnectError:
        return ""


def series(url: str) -> dict[str, float]:
    """By name and labels, as the page spells them."""
    rows = (row.rpartition(" ") for row in scrape(url).splitlines() if not row.startswith("#"))
    return {name: float(value) for name, _, value in rows}


def total(page: dict[str, float], name: str, **labels: object) -> float:
    """The sum of the series that have that name and those labels."""
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    return sum(
        value
        for key, value in page.items()
        if key.partition("{")[0] == name and all(label in key for label in wanted)
    )


def families(url: str) -> list[str]:
    return re.findall(r"^# TYPE (\S+)", scrape(url), re.MULTILINE)


def lines(log: Path, **fields: object) -> list[dict[str, Any]]:
    """Those with these fields. Every whole line must be a JSON object."""
    whole = map(json.loads, log.read_text().split("\n")[:-1])
    return [line for line in whole if fields.items() <= line.items()]


class Role:
    """One process with a JSON log, on loopback ports that are its own before it starts."""

    def __init__(self, role: str, log: Path) -> None:
        self.role, self.log = role, log
        self.sockets = [socket.socket(), socket.socket()]
        for reserved in self.sockets:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
        self.port, self.grpc_port = (reserved.getsockname()[1] for reserved in self.sockets)
        self.url = f"http://127.0.0.1:{self.port}"
        self.address = f"127.0.0.1:{self.grpc_port}"

    @contextmanager
    def running(self, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
        ports = [f"--port={self.port}", f"--grpc-port={self.grpc_port}"]
        command = [PROGRAM, self.role, *ports, "--log-format=json", *flags]
        # Both streams, as in a container's log.
        with (
            self.log.open("a") as log,
            subprocess.Popen(command, stdout=log, stderr=log) as process,
        ):
            try:
                yield process
            finally:
                process.kill()
                for reserved in self.sockets:
                    reserved.close()

    def value(self, name: str, **labels: object) -> float:
        return total(series(self.url), name, **labels)
