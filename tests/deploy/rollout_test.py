"""Upgrades by the real Helm and the real Deployment controller, under load.

Most tests take one release through a series of upgrades, and each can also run alone.
"""

import json
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
import httpx
import pytest
from processes import wait_for
from release import Kubernetes, Pod, RunningRelease

CLIENTS = 2
TOKENS = 600
# With no cache, every prompt goes to a prefill node if there is one to pair with.
VALUES = {"nodeFlags": {"enable-prefix-caching": False, "stream-interval": 50}}


@dataclass(frozen=True)
class Reply:
    fingerprint: str
    text: str


def ask(client: httpx.Client) -> Reply:
    request = {"model": "model", "prompt": list(range(10, 110)), "seed": 1, "stream": True}
    response = client.post(
        "/v1/completions", json=request | {"max_tokens": TOKENS, "ignore_eos": True}
    )
    assert response.status_code == 200, response.text
    *events, last = re.findall(r"^data: (.*)$", response.text, re.MULTILINE)
    chunks = [json.loads(event) for event in events]
    assert last == "[DONE]" and "error" not in chunks[-1], events[-1]
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"
    text = "".join(chunk["choices"][0]["text"] for chunk in chunks)
    return Reply(chunks[-1]["system_fingerprint"], text)


def page(pod: Pod, route: str) -> httpx.Response:
    return httpx.get(f"http://{pod.metrics_address}{route}", trust_env=False, timeout=60)


def received_kv(pod: Pod) -> bool:
    return bool(
        re.search(r"^baton_kv_transfer_bytes_total\S* [1-9]", page(pod, "/metrics").text, re.M)
    )


@contextmanager
def upgrading(release: RunningRelease, replaced: set[str]) -> Iterator[set[Reply]]:
    """Clients ask without a pause until the block's upgrade has rolled out. No request may fail.

    Gives the distinct replies, which have to be those from before and after. KV from a node with
    other weights would make a third. The clients keep the key and the CA that they began with.
    """
    replies: set[Reply] = set()
    stop = threading.Event()
    old = release.pods()
    with release.client() as client, ThreadPoolExecutor() as pool:

        def keep_asking() -> None:
            while not stop.is_set():
                replies.add(ask(client))

        before = ask(client)
        replies.add(before)
        clients = [pool.submit(keep_asking) for _ in range(CLIENTS)]
        try:
            yield replies
            release.wait_until_rolled_out()
            wait_for(
                lambda: (
                    any(each.done() for each in clients)
                    or any(map(received_kv, release.pods("decode")))
                ),
                "a handoff between new nodes",
            )
        finally:
            stop.set()
        for each in clients:
            each.result()
        after = ask(client)
        assert replies | {after} == {before, after}
        replies.add(after)
    new = release.pods()
    assert [pod for pod in old if pod not in new] == [
        pod for pod in old if pod.labels["app.kubernetes.io/component"] in replaced
    ]


@pytest.fixture(scope="module")
def rolling(kubernetes: Kubernetes) -> Iterator[RunningRelease]:
    with kubernetes.install("rolling", VALUES) as release:
        yield release


def test_a_restart_of_every_role_fails_no_request(rolling: RunningRelease) -> None:
    roles = {"router", "prefill", "decode"}
    with upgrading(rolling, roles) as replies:
        rolling.apply({role: {"podAnnotations": {"restart": "1"}} for role in roles})
    assert len(replies) == 1


def test_other_weights_fail_no_request_and_mix_no_pair(rolling: RunningRelease) -> None:
    with upgrading(rolling, {"prefill", "decode"}) as replies:
        rolling.apply({"nodeFlags": {"load-format": "dummy"}})
    assert len({reply.fingerprint for reply in replies}) == 2
    assert len({reply.text for reply in replies}) == 2


def test_another_config_fails_no_request_though_its_routers_come_late(
    rolling: RunningRelease,
) -> None:
    old = set(rolling.pods("decode"))
    with upgrading(rolling, {"router", "prefill", "decode"}) as replies:
        rolling.kubelet.held.add("router")
        # The hardest case, because all the old nodes may go at once.
        decode = {"rollingUpdate": {"maxSurge": "100%"}}
        rolling.apply({"model": "/models/qwen2", "decode": decode})

        def all_refused() -> bool:
            with rolling.client() as client:
                nodes = client.get("/status").json()["nodes"]
            return [node["state"] for node in nodes].count("NODE_STATE_REFUSED") == 3

        wait_for(all_refused, "the old routers to refuse the new nodes")
        time.sleep(rolling.get("Deployment", "decode")["spec"]["minReadySeconds"] + 3)
        assert old < set(rolling.pods("decode"))
        rolling.kubelet.held.clear()
    assert len({reply.fingerprint for reply in replies}) == 2


def test_only_holders_of_the_generated_secrets_are_served(rolling: RunningRelease) -> None:
    with rolling.client() as client:
        assert client.get("/v1/models").status_code == 200
        assert client.get("/v1/models", headers={"Authorization": "Bearer x"}).status_code == 401
    assert page(rolling.pods("router")[0], "/v1/models").status_code == 400

    def call(node: Pod, secret: str) -> None:
        ca = rolling.secret("cluster-tls")["ca.crt"].encode()
        key, certificate = (
            rolling.secret(secret)[f"tls.{part}"].encode() for part in ("key", "crt")
        )
        credentials = grpc.ssl_channel_credentials(ca, key, certificate)
        options = [("grpc.ssl_target_name_override", "baton"), ("grpc.enable_http_proxy", 0)]
        with grpc.secure_channel(f"{node.ip}:50051", credentials, options) as channel:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60)

    for node in rolling.pods("prefill") + rolling.pods("decode"):
        call(node, "cluster-tls")
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            call(node, "tls")


def test_roles_with_unlike_ranks_hand_over(kubernetes: Kubernetes) -> None:
    values = {
        "allowUnlikeNumerics": True,
        "router": {"replicas": 1},
        "prefill": {"tensorParallelSize": 2},
        "decode": {"replicas": 1, "contextParallelSize": 2, "interleaveSize": 256},
    }
    with kubernetes.install("unlike", VALUES, values) as release, release.client() as client:
        (decode,) = release.pods("decode")
        wait_for(lambda: ask(client) and received_kv(decode), "a handoff")
