"""The Prometheus series of real processes."""

import http.client
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from cluster import FIXTURES, MODEL, PATIENCE_SECONDS, Cluster, serve
from host import lacks
from observed import Role, families, lines, scrape, series, total, wait_for

TARGET = str(FIXTURES / "mimo")
DRAFTER = '--speculative-config={"method": "mtp", "num_speculative_tokens": 2, "adaptive": false}'
PROMPT = list(range(10, 110))


@pytest.fixture(scope="module")
def used() -> Iterator[Cluster]:
    """Every series exists, those that come with a link or a draft included."""
    with serve(TARGET, DRAFTER) as cluster:
        cluster.client.completions.create(model=MODEL, prompt=PROMPT, max_tokens=30, seed=1)
        wait_for(lambda: "baton_kv_link_bytes_total" in families(cluster.processes["decode-0"].url))
        yield cluster


def test_promtool_objects_only_to_the_borrowed_names(used: Cluster) -> None:
    if shutil.which("promtool") is None:
        lacks("promtool")
    for process in used.processes.values():
        page = re.sub(r"^(# \w+ )?vllm:", r"\1vllm_", scrape(process.url), flags=re.MULTILINE)
        assert "baton_build_info" in page
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


def test_the_manual_lists_exactly_the_series(used: Cluster) -> None:
    tables = [row for row in Path("docs/metrics.md").read_text().splitlines() if row[:3] == "| `"]
    listed = re.findall(r"`((?:baton_|vllm:)\w+)", "\n".join(row.split("|")[1] for row in tables))
    assert {name for each in used.processes.values() for name in families(each.url)} == set(listed)


def test_unknown_models_and_paths_add_no_series(used: Cluster) -> None:
    def ask(number: int) -> None:
        headers = {"x-request-id": f"id-{number}"}
        body = {"model": f"model-{number}", "prompt": "a"}
        assert used.http.post("/v1/completions", json=body, headers=headers).status_code == 404
        assert used.http.get(f"/v1/models/model-{number}").status_code == 404
        assert used.http.get(f"/path-{number}").status_code == 404

    before = series(used.router.url).keys()
    for number in range(1000):
        ask(number)
    name = "baton_api_requests_total"
    wait_for(lambda: total(series(used.router.url), name, status="not_found") == 3000)
    assert series(used.router.url).keys() == before


class Stream:
    """A streamed completion, which counts what it has read under vLLM's names."""

    def __init__(self, router: Role, request_id: str, seen: Counter[str], **fields: Any) -> None:
        self.seen = seen
        self.connection = http.client.HTTPConnection("127.0.0.1", router.port, PATIENCE_SECONDS)
        body = {"prompt": PROMPT, "seed": 3, "ignore_eos": True, "stream": True}
        body |= {"return_token_ids": True, "return_metrics": True}
        body |= {"stream_options": {"include_usage": True}} | fields
        headers = {"x-request-id": request_id}
        self.connection.request("POST", "/v1/completions", json.dumps(body), headers)
        self.response = self.connection.getresponse()
        assert self.response.status == 200
        self.tokens = 0
        seen["prompt_tokens_total"] += len(PROMPT)

    def read(self) -> bool:
        """One event. False at the end."""
        data = self.response.readline().removeprefix(b"data: ").strip()
        self.response.readline()
        if data == b"[DONE]":
            return False
        chunk = json.loads(data)
        for choice in chunk["choices"]:
            self.tokens += len(choice["token_ids"])
            self.seen["generation_tokens_total"] += len(choice["token_ids"])
            self.seen["e2e_request_latency_seconds_count"] += bool(choice["finish_reason"])
        for holder in (chunk, *chunk["choices"]):
            speculation = holder.get("metrics", {}).get("speculation", {})
            for name in ("drafts", "draft_tokens", "accepted_tokens"):
                self.seen[f"spec_decode_num_{name}_total"] += speculation.get(name, 0)
        if usage := chunk.get("usage"):
            self.seen["prefix_cache_queries_total"] += usage["prompt_tokens"]
            self.seen["prefix_cache_hits_total"] += usage["prompt_tokens_details"]["cached_tokens"]
        return True

    def finish(self) -> None:
        while self.read():
            pass
        self.close()

    def close(self) -> None:
        self.response.close()
        self.connection.close()


@dataclass
class Fleet:
    """Two routers and a prefill node, which run, and two decode nodes, which do not yet."""

    routers: list[Role]
    prefill: subprocess.Popen[bytes]
    decoders: list[Role]
    stack: ExitStack

    def start_decoder(self, index: int) -> subprocess.Popen[bytes]:
        flags = [*node_flags(f"decode-{index}"), DRAFTER]
        process = self.stack.enter_context(self.decoders[index].running(*flags))
        self.wait_for_all("baton_nodes", 2, state="up")
        return process

    def wait_for_all(self, name: str, value: float, **labels: str) -> None:
        wait_for(lambda: all(router.value(name, **labels) == value for router in self.routers))

    def sum(self, name: str, **labels: str) -> float:
        return sum(each.value(f"vllm:{name}", model_name=MODEL, **labels) for each in self.routers)


def node_flags(name: str) -> list[str]:
    device = f"--device={os.environ.get('BATON_TEST_DEVICE', 'cpu')}"
    return [TARGET, f"--node-name={name}", device, "--threads=1", "--num-kv-blocks=4096"]


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    routers = [Role("router", tmp_path / f"router-{i}") for i in range(2)]
    decoders = [Role("decode", tmp_path / f"decode-{i}") for i in range(2)]
    prefill = Role("prefill", tmp_path / "prefill")
    flags = [TARGET, f"--served-model-name={MODEL}", f"--prefill={prefill.address}"]
    flags += [f"--decode={decoder.address}" for decoder in decoders]
    flags += [f"--failover-timeout={PATIENCE_SECONDS}"]
    with ExitStack() as stack:
        for router in routers:
            stack.enter_context(router.running(*flags))
        process = stack.enter_context(prefill.running(*node_flags("prefill")))
        yield Fleet(routers, process, decoders, stack)


def test_sums_over_two_routers_equal_the_clients_totals(fleet: Fleet) -> None:
    first, second = fleet.routers
    doomed = fleet.start_decoder(0)
    seen: Counter[str] = Counter()
    for router in (first, second, first):
        Stream(router, "whole", seen, max_tokens=20, n=2).finish()
    sent_before = first.value("vllm:generation_tokens_total")

    # The many choices also keep the other stream from ending before the node does.
    cancelled = Stream(first, "cancelled", seen, max_tokens=1900, n=32)
    moved = Stream(second, "moved", seen, max_tokens=1900)
    wait_for(lambda: fleet.sum("num_requests_running") == 33)
    wait_for(lambda: 0 < second.value("vllm:kv_cache_usage_perc") < 1)
    doomed.kill()
    wait_for(lambda: fleet.sum("num_requests_waiting") == 33)
    assert fleet.sum("num_requests_running") == 0

    # With no node, nothing is on its way when the client hangs up.
    sent = first.value("vllm:generation_tokens_total") - sent_before
    while cancelled.tokens < sent:
        cancelled.read()
    cancelled.close()
    wait_for(lambda: fleet.sum("num_requests_waiting") == 1)
    fleet.start_decoder(1)
    moved.finish()

    assert moved.tokens == 1900 and min(seen.values()) > 0
    assert {name: fleet.sum(name) for name in seen} == seen
    ends = {"stop": 0, "length": 7, "abort": 32, "error": 0}
    assert {end: fleet.sum("request_success_total", finished_reason=end) for end in ends} == ends
    assert fleet.sum("time_to_first_token_seconds_count") == 39
    by_position = fleet.sum("spec_decode_num_accepted_tokens_per_pos_total")
    assert by_position == seen["spec_decode_num_accepted_tokens_total"]
    [line] = wait_for(lambda: lines(second.log, request_id="moved"))
    attempts = [(attempt["decode"], attempt["end"]) for attempt in line["attempts"]]
    assert attempts == [("decode-0", "failure"), ("decode-1", "finished")]


def test_a_routers_standard_output_is_json_too(fleet: Fleet) -> None:
    with fleet.decoders[0].running(*node_flags("a")), fleet.decoders[1].running(*node_flags("b")):
        wait_for(lambda: lines(fleet.routers[0].log, message="Every node is up."))


def test_a_links_series_go_with_its_peer(fleet: Fleet) -> None:
    decoder = fleet.decoders[0]
    fleet.start_decoder(0)
    wait_for(lambda: decoder.value("baton_kv_link_trial_bytes_per_second") > 0)
    Stream(fleet.routers[0], "one", Counter(), max_tokens=2).finish()
    received = decoder.value("baton_kv_transfer_bytes_total")
    wait_for(lambda: decoder.value("baton_kv_link_bytes_total") == received > 0)
    assert decoder.value("baton_kv_link_busy_seconds_total") > 0
    assert decoder.value("baton_handoffs_total") == 1

    fleet.prefill.kill()
    wait_for(lambda: "baton_kv_link" not in scrape(decoder.url))
    fleet.wait_for_all("baton_nodes", 1, role="prefill", state="down")
