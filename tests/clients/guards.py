"""Ways to call a secured cluster as one of its users, and as a stranger."""

import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from certificates import Identity
from cluster import PATIENCE_SECONDS, PROGRAM

# The only name in a node's certificate, which no address of a test resolves from.
MEMBER_NAME = "member.invalid"
# What outcome() gives if no call could be made at all.
NO_CONNECTION = "no connection"


def eventually(holds: Callable[[], Any], what: str) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.05)


def baton(*arguments: str, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself, with only these variables."""
    return subprocess.run(
        [PROGRAM, *arguments],
        env=env or {},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


def listeners_of_children(parent: int) -> list[str]:
    """The loopback addresses at which the children of a process of this test listen."""
    sockets = set()
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        # A thread may end meanwhile.
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in listing.read_text().split():
                sockets |= {link.resolve().name for link in Path(f"/proc/{child}/fd").iterdir()}
    tables = [table.read_text() for table in Path(f"/proc/{parent}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()]
    ours = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    return [f"127.0.0.1:{int(address[-4:], 16)}" for address in ours]


def dial(
    address: str,
    server: Identity | None = None,
    own: Identity | None = None,
    name: str = "127.0.0.1",
) -> grpc.Channel:
    """A connection of its own: plain, or trusting the CA of `server` and showing `own`."""
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    if server is None:
        return grpc.insecure_channel(address, options)
    shown = (own.key.read_bytes(), own.cert.read_bytes()) if own else ()
    credentials = grpc.ssl_channel_credentials(server.ca.read_bytes(), *shown)
    return grpc.secure_channel(
        address, credentials, [*options, ("grpc.ssl_target_name_override", name)]
    )


def outcome(channel: grpc.Channel, method: str, authorization: str | None = None) -> str:
    """Sends one empty message to a method of any kind. "OK", a status's name, or NO_CONNECTION."""
    metadata = [] if authorization is None else [("authorization", authorization)]
    call = channel.stream_stream(method)(iter([b""]), PATIENCE_SECONDS, metadata)
    try:
        next(call, None)
    except grpc.RpcError as error:
        return NO_CONNECTION if "failed to connect" in error.details() else str(error.code().name)
    finally:
        call.cancel()
    return "OK"


def methods(address: str, *options: str) -> list[str]:
    """Every method that the server has, by its own reflection. `options` are grpcurl's."""

    def ask(*words: str) -> list[str]:
        command = ["grpcurl", *options, address, "list", *words]
        return subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS).split()

    return [re.sub(r"(.*)\.", r"/\1/", method) for service in ask() for method in ask(service)]
