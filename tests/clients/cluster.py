"""A router and its nodes as real processes, started as a user starts them: by `baton serve`."""

import os
import re
import signal
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import httpx
import openai

# Paths are relative to Bazel's runfiles.
PROGRAM = os.environ.get("BATON_PROGRAM", "cli/baton")
FIXTURES = Path(os.environ.get("BATON_FIXTURES", "tests/fixtures"))
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The name under which every cluster serves its model.
MODEL = "model"
# The flags of REF: one node, with no speculation and no prefix cache.
REFERENCE = ("--prefill-replicas=0", "--no-enable-prefix-caching")
# The flags for a Hermes-style template. A model that cannot think would never stop if it began.
WITH_TOOLS = (f"--chat-template={Path(__file__).parent}/hermes.jinja", "--reasoning-parser=none")
# The longest wait for anything. The first start may download the real model.
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Process:
    """A row of the banner that `baton serve` prints."""

    pid: int
    grpc_address: str
    url: str


class Cluster:
    """Made by serve(). `client` is the official OpenAI client, and `http` is for other routes."""

    def __init__(
        self, banner: str, key: str | None = None, trust: ssl.SSLContext | None = None
    ) -> None:
        self.banner = banner
        rows = re.findall(r"^ +(\S+) +pid (\d+) +gRPC (\S+) +(\S+)/metrics$", banner, re.MULTILINE)
        self.processes = {name: Process(int(pid), grpc, url) for name, pid, grpc, url in rows}
        self.router = self.processes["router"]
        url = self.router.url.replace("http:", "https:") if trust else self.router.url
        # A proxy in the environment must not see loopback requests.
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            verify=trust or True,
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )
        self.client = openai.OpenAI(
            base_url=f"{url}/v1", api_key=key or "none", max_retries=0, http_client=self.http
        )

    def metric(self, process: str, name: str) -> float:
        """The sum of a process's series of that name."""
        page = self.http.get(f"{self.processes[process].url}/metrics").text
        values = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", page, re.MULTILINE)
        assert values, f"{process} has no series {name}"
        return sum(map(float, values))

    def kill(self, process: str) -> None:
        """SIGKILL. `baton serve` starts it again on the same ports, under a pid unknown here."""
        killed = self.processes[process]
        assert killed.pid > 0, f"{process} was killed before"
        self.processes[process] = Process(-1, killed.grpc_address, killed.url)
        os.kill(killed.pid, signal.SIGKILL)


@contextmanager
def serve(
    model: str | Path,
    *flags: str,
    program: Sequence[str] = (PROGRAM,),
    log: TextIO | None = None,
    key: str | None = None,
    trust: ssl.SSLContext | None = None,
) -> Iterator[Cluster]:
    """A router, a prefill node and a decode node on free loopback ports, unless flags override.

    The processes log to `log`, or else to the caller's standard error, which pytest shows when a
    test fails. `key` and `trust` are for the clients of a secured router.
    """
    command = [
        *program,
        "serve",
        str(model),
        f"--served-model-name={MODEL}",
        "--port=0",
        "--grpc-port=0",
        "--prefill-replicas=1",
        f"--device={os.environ.get('BATON_TEST_DEVICE', 'cpu')}",
        "--threads=1",
        "--num-kv-blocks=1024",
        *flags,
    ]
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while "Ctrl-C stops the server." not in (banner := Path(output.name).read_text()):
                assert server.poll() is None, f"{command} ended with {server.returncode}"
                assert time.monotonic() < deadline, f"{command} did not become ready"
                time.sleep(0.02)
            cluster = Cluster(banner, key, trust)
            with cluster.http:
                yield cluster
        finally:
            # Its children end with it.
            server.kill()
