"""Real servers on loopback ports, and `baton bench` against them."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

START_SECONDS = 120
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def pinned(cores: Sequence[int], command: Sequence[str]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]

    def get(self, path: str) -> str:
        with OPENER.open(self.url + path, timeout=10) as reply:
            return str(reply.read().decode())

    def metric(self, name: str) -> float:
        lines = (line.split() for line in self.get("/metrics").splitlines())
        return sum(float(words[-1]) for words in lines if words[0].split("{")[0] == name)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def running(command: Sequence[str], probe: str) -> Iterator[Server]:
    """Gives the command a `--port`, and waits until `probe` answers there."""
    port = free_port()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log)
        server = Server(f"http://127.0.0.1:{port}", process)
        try:
            deadline = time.monotonic() + START_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError):
                    server.get(probe)
                    break
                time.sleep(0.1)
            else:
                log.seek(0)
                raise SystemExit(f"{' '.join(command)} did not start:\n{log.read().decode()}")
            yield server
        finally:
            process.kill()
            process.wait()


@dataclass
class Baton:
    program: str
    model: str
    seed: int = 0

    @contextlib.contextmanager
    def cluster(
        self, router: Sequence[int], *node_flags: str, **nodes: Sequence[int]
    ) -> Iterator[tuple[Server, Server]]:
        """The router and the decode node. `router` and each keyword give a role's cores."""
        with contextlib.ExitStack() as stack:
            addresses, servers = [], {}
            for role, cores in nodes.items():
                port = free_port()
                command = [self.program, role, self.model, f"--grpc-port={port}"]
                command += ["--device=cpu", f"--threads={len(cores)}", *node_flags]
                servers[role] = stack.enter_context(running(pinned(cores, command), "/ready"))
                addresses.append(f"--{role}=127.0.0.1:{port}")
            command = [self.program, "router", self.model, "--grpc-port=0", *addresses]
            front = stack.enter_context(running(pinned(router, command), "/ready"))
            while front.metric("baton_nodes_up") < len(nodes):
                time.sleep(0.1)
            yield front, servers["decode"]

    def bench(self, server: Server, cores: Sequence[int], **flags: object) -> dict[str, Any]:
        """One run's JSON. Every call has prompts of its own, so no cache answers."""
        self.seed += 1
        with tempfile.NamedTemporaryFile() as result:
            command = [self.program, "bench", f"--base-url={server.url}", f"--seed={self.seed}"]
            command += [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
            command += [f"--result-filename={result.name}", "--save-detailed"]
            subprocess.run(pinned(cores, command), check=True, stdout=subprocess.DEVNULL)
            run: dict[str, Any] = json.loads(Path(result.name).read_text())["runs"][0]
        if run["short_replies"]:
            raise SystemExit(f"{server.url} ended {run['short_replies']} replies early")
        return run
