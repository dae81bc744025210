"""A cluster with keys, TLS and mutual TLS lets in its users and members, and nobody else."""

import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import grpc
import httpx
import openai
import pytest
from certificates import Authority, Identity
from cluster import FIXTURES, MODEL, PATIENCE_SECONDS, PROGRAM, Cluster, serve
from guards import (
    MEMBER_NAME,
    NO_CONNECTION,
    baton,
    dial,
    eventually,
    listeners_of_children,
    methods,
    outcome,
)
from replies import chat, chat_both_ways, user

KEY, OTHER_KEY = "made-up-first-key", "made-up-second-key"
WRONG = [None, "Bearer", KEY, f"Basic {KEY}", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}"]
PROBES = {"/health", "/ready", "/metrics"}


@dataclass
class Secured:
    cluster: Cluster
    front: Identity  # The router's, for clients.
    member: Identity
    stranger: Identity
    log: Path

    @property
    def https(self) -> str:
        return self.cluster.router.url.replace("http:", "https:")


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Secured]:
    folder = tmp_path_factory.mktemp("secured")
    front = Authority(folder, "public-ca").issue("front", "IP:127.0.0.1,DNS:router.invalid")
    member = Authority(folder, "cluster-ca").issue("member", f"DNS:{MEMBER_NAME}")
    stranger = Authority(folder, "foreign-ca").issue("stranger", f"DNS:{MEMBER_NAME}")
    config = folder / "serve.yaml"
    config.write_text(f"""
api-key:
  - {KEY}
  - {OTHER_KEY}
ssl-certfile: {front.cert}
ssl-keyfile: {front.key}
log-format: json
max-model-len: 999
decode-speculative-config:
  method: ngram
  num_speculative_tokens: 3
""")
    flags = [f"--config={config}", *member.cluster_flags()]
    with (
        (folder / "log").open("w") as log,
        serve(FIXTURES / "llama", *flags, log=log, key=KEY, trust=front.trust()) as cluster,
    ):
        yield Secured(cluster, front, member, stranger, folder / "log")


def test_the_tokens_are_those_of_an_open_cluster(secured: Secured, tiny: Cluster) -> None:
    request = {"messages": user("Hello " * 40), "max_tokens": 40, "seed": 7, "logprobs": True}
    request["extra_body"] = {"return_token_ids": True, "ignore_eos": True}
    assert chat_both_ways(secured.cluster, **request) == chat(tiny, False, **request)
    assert secured.cluster.metric("decode-0", "baton_kv_transfer_bytes_total") > 0
    assert secured.cluster.metric("decode-0", "baton_prefill_fallbacks_total") == 0


def test_serve_passes_on_what_its_file_says(secured: Secured) -> None:
    assert secured.cluster.http.get("/v1/models").json()["data"][0]["max_model_len"] == 999
    page = secured.cluster.http.get(f"{secured.cluster.processes['decode-0'].url}/metrics").text
    assert 'method="ngram"' in page


def test_every_http_route_needs_a_key_and_tls(secured: Secured) -> None:
    # The server lists its routes in every 404, so a new one is tested too.
    listed = secured.cluster.http.get("/unknown").json()["error"]["message"]
    routes = re.findall(r"([A-Z]+) (/[^,*]*)", listed)
    assert {("POST", "/v1/completions"), ("POST", "/tokenize"), ("GET", "/status")} < set(routes)
    with httpx.Client(verify=secured.front.trust(), trust_env=False, timeout=60) as http:
        for method, path in [*routes, ("GET", "/unknown"), ("PUT", "/v1/completions")]:
            right = {"Authorization": f"Bearer {OTHER_KEY}"}
            assert http.request(method, secured.https + path, headers=right).status_code != 401
            plain = http.request(method, secured.cluster.router.url + path, headers=right)
            assert plain.status_code == 200 if path in PROBES else "needs TLS" in plain.text, path
            for wrong in WRONG:
                headers = {} if wrong is None else {"Authorization": wrong}
                reply = http.request(method, secured.https + path, headers=headers)
                if path in PROBES or path == "/":
                    assert reply.status_code == 200, path
                    continue
                assert reply.status_code == 401, (path, wrong)
                assert reply.json()["error"]["code"] == "invalid_api_key"
                assert KEY[:-1] not in reply.text


def test_the_official_client_hears_of_a_wrong_key_behind_a_large_body(secured: Secured) -> None:
    client = secured.cluster.client.with_options(api_key="wrong")
    with pytest.raises(openai.AuthenticationError):
        client.completions.create(model=MODEL, prompt="a" * 12_000_000)


def test_large_bodies_cross_tls_both_ways(secured: Secured, tiny: Cluster) -> None:
    request = {"prompt": "Hello there. " * 30_000}
    reply = secured.cluster.http.post("/tokenize", json=request).json()
    assert reply["tokens"] == tiny.http.post("/tokenize", json=request).json()["tokens"]


def test_an_answer_that_ends_its_connection_ends_tls_first(secured: Secured) -> None:
    address = ("127.0.0.1", int(secured.https.rpartition(":")[2]))
    with secured.front.trust().wrap_socket(
        socket.create_connection(address, PATIENCE_SECONDS),
        server_hostname="127.0.0.1",
        suppress_ragged_eofs=False,
    ) as connection:
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b"healthy\n")


def test_every_public_method_needs_a_key_and_tls(secured: Secured) -> None:
    address = secured.cluster.router.grpc_address
    found = methods(address, f"-cacert={secured.front.ca}", f"-H=authorization: Bearer {KEY}")
    assert {"/baton.v1.Inference/Generate", "/baton.v1.Cluster/GetStatus"} < set(found)
    assert any("Reflection" in method for method in found)
    with dial(address, secured.front) as channel, dial(address) as plain:
        for method in [*found, "/baton.v1.Inference/Unknown"]:
            assert outcome(plain, method, f"Bearer {KEY}") == NO_CONNECTION
            answer = outcome(channel, method, f"Bearer {OTHER_KEY}")
            assert answer in {"OK", "INVALID_ARGUMENT", "UNIMPLEMENTED"}, method
            probe = re.fullmatch("/grpc.health.v1.Health/(Check|Watch)", method)
            for wrong in WRONG:
                assert outcome(channel, method, wrong) == ("OK" if probe else "UNAUTHENTICATED")


@pytest.mark.parametrize(
    ("node", "among"),
    [
        ("prefill-0", {"Node/Watch", "Prefill/Compute", "Link/Control", "Link/Bulk"}),
        ("decode-0", {"Node/Watch", "Decode/Generate"}),
    ],
)
def test_only_a_member_reaches_a_node(secured: Secured, node: str, among: set[str]) -> None:
    address, member = secured.cluster.processes[node].grpc_address, secured.member
    options = [f"-cacert={member.ca}", f"-cert={member.cert}", f"-key={member.key}"]
    found = methods(address, *options, f"-authority={MEMBER_NAME}")
    assert {f"/baton.internal.v1.{method}" for method in among} < set(found)
    for method in found:
        with dial(address, member, member, MEMBER_NAME) as channel:
            assert outcome(channel, method) != NO_CONNECTION, method
        # Neither a client's key nor the router's public certificate makes a member.
        strangers = [(member, own) for own in (None, secured.stranger, secured.front)]
        for server, own in [(None, None), *strangers]:
            with dial(address, server, own, MEMBER_NAME) as channel:
                assert outcome(channel, method, f"Bearer {KEY}") == NO_CONNECTION, (method, own)


def test_the_other_ranks_of_a_node_hand_kv_to_members_alone(secured: Secured) -> None:
    member = secured.member
    flags = ["--context-parallel-size=2", "--device=cpu"]
    with serve(FIXTURES / "llama", *flags, *member.cluster_flags()) as cluster:
        chat(cluster, messages=user("Hello " * 40), max_tokens=2)
        assert cluster.metric("decode-0", "baton_kv_transfer_bytes_total") > 0
        assert cluster.metric("decode-0", "baton_prefill_fallbacks_total") == 0
        addresses = listeners_of_children(cluster.processes["prefill-0"].pid)
        assert addresses
        for address in addresses:
            for server, own in [(member, member), (member, secured.stranger), (None, None)]:
                with dial(address, server, own, MEMBER_NAME) as channel:
                    answer = outcome(channel, "/baton.internal.v1.Link/Bulk")
                assert (answer == NO_CONNECTION) == (own != member)


class Impostor(grpc.GenericRpcHandler):  # type: ignore[misc]
    """Poses as a node, asks nothing of its callers, and notes their calls."""

    def __init__(self, identity: Identity | None) -> None:
        self.calls: list[str] = []
        self.server = grpc.server(ThreadPoolExecutor(1), [self])
        if identity is None:
            port = self.server.add_insecure_port("127.0.0.1:0")
        else:
            pair = (identity.key.read_bytes(), identity.cert.read_bytes())
            port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        self.address = f"127.0.0.1:{port}"
        self.server.start()

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> None:
        self.calls.append(handler_call_details.method)


def test_a_member_calls_only_members(secured: Secured) -> None:
    plain, foreign, member = map(Impostor, [None, secured.stranger, secured.member])
    nodes = [f"--decode={node.address}" for node in (plain, foreign, member)]
    command = [PROGRAM, "router", str(FIXTURES / "llama"), "--port=0", "--grpc-port=0", *nodes]
    with Popen([*command, *secured.member.cluster_flags()]) as router:
        try:
            # Its second call comes after a pause, in which it has tried the others too.
            eventually(lambda: len(member.calls) > 1, "the router has called the member twice")
        finally:
            router.kill()
    for node in (plain, foreign, member):
        node.server.stop(0)
    assert plain.calls == foreign.calls == []


def test_a_client_cannot_make_baton_dial(secured: Secured) -> None:
    with socket.create_server(("127.0.0.1", 0)) as bait:
        port = bait.getsockname()[1]
        address, url = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}/x"
        names = ["Host", "X-Forwarded-Host", "X-Prefiller-Host-Port", "X-Prefiller-Url"]
        schema = {"name": "x", "schema": {"$ref": url}}
        image = {"type": "image_url", "image_url": {"url": url}}
        cases: list[tuple[dict[str, object], int]] = [
            ({"prefill_address": address, "bootstrap_host": address}, 200),
            ({"kv_transfer_params": {"remote_host": "127.0.0.1", "remote_port": port}}, 400),
            ({"messages": [{"role": "user", "content": [image]}]}, 400),
            ({"response_format": {"type": "json_schema", "json_schema": schema}}, 400),
            ({"chat_template": url}, 400),
            ({"model": url}, 404),
        ]
        for fields, status in cases:
            reply = secured.cluster.http.post(
                "/v1/chat/completions",
                json={"messages": user(url), "max_tokens": 2, **fields},
                headers=dict.fromkeys(names, address),
            )
            assert reply.status_code == status, reply.text
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    # Both APIs end in these messages, which have no place for an address.
    protos = re.sub("//.*", "", Path("proto/baton/v1/inference.proto").read_text())
    fields_of_calls = re.findall(r"(\w+) = \d+", protos)
    assert "prompt" in fields_of_calls
    assert not [name for name in fields_of_calls if re.search("address|host|port|ur[il]$", name)]


def test_batons_own_clients_get_in_and_say_why_not(secured: Secured, tmp_path: Path) -> None:
    address = f"--address={secured.cluster.router.grpc_address}"
    trust = f"--tls-ca-file={secured.front.ca}"
    (tmp_path / "key").write_text(KEY + "\n")
    load = ["--num-prompts=1", "--input-len=4", "--output-len=2", "--vocab-size=200"]
    for command in [
        ["status", address],
        ["chat", address, "--max-tokens=2", "Hello"],
        ["bench", "--backend=grpc", address, *load],
        ["bench", f"--base-url={secured.https}", *load],
    ]:
        for ran in [
            baton(*command, trust, f"--api-key-file={tmp_path}/key"),
            baton(*command, trust, env={"BATON_API_KEY": KEY}),
        ]:
            assert ran.returncode == 0, ran.stderr
        for ran, cause in [
            (baton(*command, trust), "needs an API key"),
            (baton(*command, trust, "--api-key=made-up-wrong"), "the API key is incorrect"),
            (baton(*command, f"--tls-ca-file={secured.stranger.ca}"), "certificate"),
        ]:
            assert ran.returncode == 1 and cause in ran.stderr.lower().replace("api", "API")
            assert "made-up" not in ran.stderr
    status = ["status", address, f"--api-key={KEY}"]
    assert "give --tls" in baton(*status).stderr
    assert baton(*status, "--tls", env={"SSL_CERT_FILE": str(secured.front.ca)}).returncode == 0
    assert baton(*status, trust, "--tls-server-name=router.invalid").returncode == 0
    assert baton(*status, trust, "--tls-server-name=other.invalid").returncode == 1


def test_no_secret_is_in_a_log_or_a_childs_command_line(secured: Secured) -> None:
    cluster = secured.cluster
    cluster.http.get("/v1/models", headers={"Authorization": "Bearer made-up-wrong"})
    chat(cluster, messages=user("Hello"), max_tokens=2, extra_headers={"x-request-id": "last"})
    eventually(lambda: '"last"' in secured.log.read_text(), "the request is logged")
    shown = [secured.log.read_text(), cluster.banner, cluster.http.get("/metrics").text]
    for name, process in cluster.processes.items():
        shown.append(Path(f"/proc/{process.pid}/cmdline").read_text())
        if name != "router":
            shown.append(Path(f"/proc/{process.pid}/environ").read_text())
    private = secured.member.key.read_text().splitlines()[1]
    assert not [text for text in shown if "made-up" in text or private in text]
