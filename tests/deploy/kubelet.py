"""Stands in for the scheduler and the kubelet: runs a namespace's pods, probes them and stops them.

Where a kubelet would restart or kill a container, this one notes a fault.
"""

import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
from container import Container
from control_plane import NODE, Api, Json, path
from network import PODS
from processes import print_tail

COMPONENT = "app.kubernetes.io/component"
POLL_SECONDS = 0.3

_addresses = map(str, PODS.hosts())
next(_addresses)  # The gateway's.


class Probe:
    def __init__(self, http: httpx.Client, address: str, container: Json, name: str) -> None:
        self._http, self._spec = http, container[name]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        get = self._spec["httpGet"]
        self._url = f"{get['scheme']}://{address}:{ports[get['port']]}{get['path']}"
        self._due = 0.0
        self._failures = 0

    def poll(self) -> bool | None:
        """True for a success, False for one failure too many, and otherwise None."""
        if time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + self._spec["periodSeconds"]
        try:
            passed = self._http.get(self._url, timeout=self._spec["timeoutSeconds"]).is_success
        except httpx.TransportError:
            passed = False
        self._failures = 0 if passed else self._failures + 1
        return passed if passed or self._failures >= self._spec["failureThreshold"] else None


class Kubelet:
    """Made by running_pods(). The pods of the components in `held` wait, as for a slow pull."""

    def __init__(self, api: Api, namespace: str, folder: Path, claims: Path) -> None:
        self.held: set[str] = set()
        self.faults: list[str] = []
        self._api, self._namespace, self._folder, self._claims = api, namespace, folder, claims
        self._http = httpx.Client(trust_env=False, headers={"Connection": "close"})
        self._deleted: dict[str, threading.Event] = {}
        self._containers: dict[str, Container] = {}
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()

    def sync(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            for pod in self._api.all("Pod", self._namespace):
                metadata = pod["metadata"]
                name = metadata["name"]
                if name not in self._deleted and metadata["labels"][COMPONENT] not in self.held:
                    self._deleted[name] = threading.Event()
                    self._threads.append(threading.Thread(target=self._run, args=[pod]))
                    self._threads[-1].start()
                if name in self._deleted and "deletionTimestamp" in metadata:
                    self._deleted[name].set()

    def signal(self, pod: str, number: int) -> None:
        self._containers[pod].signal(number)

    def stop(self, syncing: threading.Thread) -> None:
        self._stopping.set()
        syncing.join()
        for thread in self._threads:
            thread.join()
        self._http.close()

    def _run(self, pod: Json) -> None:
        name, address = pod["metadata"]["name"], next(_addresses)
        url = path("Pod", self._namespace, name)
        try:
            binding = {"metadata": {"name": name}, "target": {"name": NODE}}
            self._api.call("POST", f"{url}/binding", binding)
            (self._folder / name).mkdir()
            container = Container(self._api, pod, address, self._folder / name, self._claims)
            self._containers[name] = container
            with container.process:
                try:
                    self._supervise(pod, address, container)
                    if self._stopping.is_set():
                        return
                    container.signal(signal.SIGTERM)
                    status = container.process.wait(pod["spec"]["terminationGracePeriodSeconds"])
                    assert status == 0, f"its drain ended with {status}"
                finally:
                    container.signal(signal.SIGKILL)
            self._api.call("DELETE", url, gracePeriodSeconds="0")
        except Exception:
            self.faults.append(f"{name}: {traceback.format_exc()}")

    def _supervise(self, pod: Json, address: str, container: Container) -> None:
        startup, readiness, liveness = (
            Probe(self._http, address, pod["spec"]["containers"][0], f"{kind}Probe")
            for kind in ("startup", "readiness", "liveness")
        )
        name = pod["metadata"]["name"]
        started = ready = False
        self._report(name, address, ready)
        while not self._deleted[name].wait(0.05) and not self._stopping.is_set():
            assert container.process.poll() is None, f"it ended with {container.process.poll()}"
            verdict = (liveness if started else startup).poll()
            assert verdict is not False, "it failed its probes"
            started |= bool(verdict)
            if started and readiness.poll() is (not ready):
                ready = not ready
                self._report(name, address, ready)

    def _report(self, name: str, address: str, ready: bool) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
        status = {"phase": "Running", "podIP": address, "conditions": [condition]}
        self._api.call("PATCH", path("Pod", self._namespace, name) + "/status", {"status": status})


@contextmanager
def running_pods(api: Api, namespace: str, folder: Path, claims: Path) -> Iterator[Kubelet]:
    """A claim is the folder of its name in `claims`. Logs go to `folder`, as POD.log."""
    kubelet = Kubelet(api, namespace, folder, claims)
    syncing = threading.Thread(target=kubelet.sync)
    syncing.start()
    try:
        yield kubelet
        assert not kubelet.faults
    except Exception:
        for log in sorted(folder.glob("*.log")):
            print_tail(log)
        raise
    finally:
        kubelet.stop(syncing)
