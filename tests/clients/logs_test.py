"""The JSON log of `baton serve`: each request has one line on each role, under its own id."""

import http.client
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import pytest
from cluster import FIXTURES, MODEL, PATIENCE_SECONDS, Cluster, serve
from observed import lines, series, total, wait_for

KEY = {"authorization": "Bearer the-key"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e0001"
TRACEPARENT = f"00-{TRACE}-00000000000000a1-01"
SECRET = "swordfish"
REQUEST = {"model": MODEL, "prompt": f"The word is {SECRET}. " * 20, "ignore_eos": True}


@dataclass
class Logged:
    cluster: Cluster
    log: Path

    def post(
        self, request_id: str, path: str = "/v1/completions", /, **fields: Any
    ) -> httpx.Response:
        headers = KEY | {"X-Request-Id": request_id, "traceparent": TRACEPARENT}
        return self.cluster.http.post(path, json=REQUEST | fields, headers=headers)

    def line(self, request_id: str, process: str = "router") -> dict[str, Any]:
        [line] = wait_for(lambda: lines(self.log, request_id=request_id, process=process))
        assert SECRET not in self.log.read_text()
        return line

    def count(self, api: str, status: str) -> float:
        page = series(self.cluster.router.url)
        return total(page, "baton_api_requests_total", api=api, status=status)

    def grpcurl(self, method: str, body: Any, headers: dict[str, str]) -> str:
        command = ["grpcurl", "-v", "-plaintext", "-import-path=proto", "-d", json.dumps(body)]
        command += ["-proto=baton/v1/inference.proto"]
        command += [f"-H={name}: {value}" for name, value in headers.items()]
        command += [self.cluster.router.grpc_address, f"baton.v1.Inference/{method}"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@pytest.fixture(scope="module")
def logged(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Logged]:
    log = tmp_path_factory.mktemp("logs") / "serve"
    flags = ["--log-format=json", "--api-key=the-key"]
    with log.open("a") as file, serve(FIXTURES / "llama", *flags, log=file) as cluster:
        yield Logged(cluster, log)


def test_every_role_logs_the_ids_and_its_part_of_the_record(logged: Logged) -> None:
    request_id = 'a"b\\c'
    reply = logged.post(request_id, max_tokens=7, return_metrics=True, cache_salt="first")
    answer = reply.json()
    assert reply.headers["x-request-id"] == request_id
    assert answer["id"] == f"cmpl-{request_id}"

    router, decode, prefill = (
        logged.line(request_id, process) for process in ("router", "decode-0", "prefill-0")
    )
    for line in (router, decode, prefill):
        assert (line["status"], line["trace_id"]) == ("ok", TRACE)
        assert line["prompt_tokens"] == answer["usage"]["prompt_tokens"]
    assert (router["api"], router["http_status"]) == ("completions", 200)
    assert router["completion_tokens"] == decode["completion_tokens"] == 7
    nodes = {"decode": "decode-0", "prefill": "prefill-0"}
    assert router["attempts"] == [{"job_id": decode["job_id"], **nodes, "end": "finished"}]
    assert prefill["job_id"] == decode["job_id"]
    assert router["metrics"] == answer["metrics"]
    parts = ("prefill", "transfer", "decode")
    assert decode["metrics"] == {part: answer["metrics"][part] for part in parts}
    assert prefill["metrics"] == {"prefill": answer["metrics"]["prefill"]}


@pytest.mark.parametrize("given", ["", "x" * 129, f"two {SECRET}"], ids=["none", "long", "blank"])
def test_an_unfit_id_gives_way_to_a_drawn_one(logged: Logged, given: str) -> None:
    reply = logged.post(given, stream=True, request_id="in-the-body")
    drawn = reply.headers["x-request-id"]
    assert re.fullmatch("[0-9a-f]{16}", drawn)
    assert '"id":"cmpl-in-the-body"' in reply.text
    assert logged.line(drawn)["reply_id"] == "in-the-body"


@pytest.mark.parametrize(
    ("path", "fields", "http_status", "api", "status"),
    [
        ("/v1/completions", {"model": SECRET}, 404, "completions", "not_found"),
        ("/v1/completions", {"logit_bias": {SECRET: 1}}, 400, "completions", "invalid"),
        ("/v1/chat/completions", {"messages": [{"role": SECRET}]}, 400, "chat", "invalid"),
        ("/v1/chat/completions", {"prompt": "x" * (17 << 20)}, 413, "chat", "invalid"),
        ("/tokenize", {"model": SECRET}, 404, "http_other", "not_found"),
        (f"/{SECRET}", {}, 404, "http_other", "not_found"),
    ],
    ids=["model", "field", "role", "size", "tokenize", "path"],
)
def test_a_refusal_is_logged_without_the_clients_words(
    logged: Logged,
    request: pytest.FixtureRequest,
    path: str,
    fields: dict[str, Any],
    http_status: int,
    api: str,
    status: str,
) -> None:
    request_id = request.node.callspec.id
    before = logged.count(api, status)
    reply = logged.post(request_id, path, **fields)
    assert (reply.status_code, reply.headers["x-request-id"]) == (http_status, request_id)
    line = logged.line(request_id)
    assert (line["api"], line["status"], line["http_status"]) == (api, status, http_status)
    assert logged.count(api, status) == before + 1


def test_a_call_without_the_key_is_logged_too(logged: Logged) -> None:
    reply = logged.cluster.http.post("/v1/completions", json={}, headers={"x-request-id": "http"})
    assert (reply.status_code, reply.headers["x-request-id"]) == (401, "http")
    logged.grpcurl("Generate", {}, {"x-request-id": "grpc"})
    for request_id, api in (("http", "completions"), ("grpc", "grpc_generate")):
        assert logged.line(request_id)["status"] == "unauthenticated"
        assert logged.count(api, "unauthenticated") == 1


@pytest.mark.parametrize(
    ("method", "model", "status"),
    [
        ("Generate", MODEL, "ok"),
        ("Generate", SECRET, "not_found"),
        ("Tokenize", SECRET, "not_found"),
    ],
)
def test_grpc_metadata_carries_the_ids(
    logged: Logged, method: str, model: str, status: str
) -> None:
    request_id = f"{method}-{status}"
    body: dict[str, Any] = {"model": model, "prompt": SECRET}
    if method == "Generate":
        body["sampling"] = {"max_tokens": 2}
    headers = KEY | {"x-request-id": request_id, "traceparent": TRACEPARENT}
    assert (
        f"x-request-id: {request_id}"
        in logged.grpcurl(method, body, headers).partition("Response headers")[2]
    )
    line = logged.line(request_id)
    assert (line["status"], line["trace_id"]) == (status, TRACE)


def test_a_cancelled_request_has_its_lines(logged: Logged) -> None:
    address = logged.cluster.router.url.removeprefix("http://")
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    body = REQUEST | {"stream": True, "n": 128, "max_tokens": 1500}
    connection.request("POST", "/v1/completions", json.dumps(body), KEY | {"x-request-id": "gone"})
    with connection.getresponse() as stream:
        stream.readline()
    connection.close()

    line = logged.line("gone")
    assert (line["status"], line["http_status"], line["choices"]) == ("cancelled", 200, 128)
    assert line["metrics"]["router"]["first_token_seconds"] > 0
    # A pipe that processes share keeps only so much of a write together.
    assert len(json.dumps(line)) < 4096
    wait_for(lambda: lines(logged.log, request_id="gone", process="decode-0", status="cancelled"))
    assert logged.count("completions", "cancelled") == 1
