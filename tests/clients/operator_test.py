"""What an operator meets: bad and renewed credentials, warnings, and Kubernetes' habits."""

import importlib
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import grpc
import httpx
import pytest
from certificates import Authority, Identity
from cluster import FIXTURES, PATIENCE_SECONDS, PROGRAM, Cluster, serve
from guards import NO_CONNECTION, baton, dial, eventually, outcome
from replies import chat, user

LLAMA = str(FIXTURES / "llama")
FREE_PORTS = ("--port=0", "--grpc-port=0")
ROUTER = ("router", "--decode=127.0.0.1:1")
STATUS = "/baton.v1.Cluster/GetStatus"
HEALTH = "/grpc.health.v1.Health/Check"


def test_a_bad_file_stops_the_start_and_is_named(tmp_path: Path) -> None:
    authority = Authority(tmp_path, "ca")
    good, foreign = authority.issue("good"), Authority(tmp_path, "other-ca").issue("foreign")
    cut, locked = tmp_path / "cut.crt", tmp_path / "locked.key"
    cut.write_text(good.cert.read_text()[:200])
    lock = ["openssl", "pkey", "-aes256", "-passout=pass:word", f"-in={good.key}", f"-out={locked}"]
    subprocess.run(lock, check=True)
    always = [
        (replace(good, cert=tmp_path / "none"), f"cannot read {tmp_path}/none"),
        (replace(good, cert=tmp_path), "is not a regular file"),
        (replace(good, cert=good.key), "good.key holds no certificate"),
        (replace(good, cert=cut), "cut.crt holds a damaged certificate"),
        (replace(good, key=good.cert), "good.crt holds no private key"),
        (replace(good, key=locked), "locked.key is encrypted"),
        (replace(good, key=foreign.key), "foreign.key is not the key of"),
        (authority.issue("old", expired=True), "old.crt has expired"),
    ]
    between_roles = [
        (replace(good, ca=foreign.ca), "good.crt does not verify against"),
        (replace(good, ca=good.key), "good.key holds no certificate"),
        (authority.issue("half", usages="serverAuth"), "both server and client"),
    ]
    cases = [([*ROUTER, *files.tls_flags()], cause) for files, cause in always]
    cases += [(["decode", *files.cluster_flags()], cause) for files, cause in between_roles]
    cases += [(["serve", *always[0][0].cluster_flags()], always[0][1])]
    cases += [(["serve", f"--api-key-file={cut}"], "cut.crt:1: a key may hold only")]
    for command, cause in cases:
        ran = baton(*command, *FREE_PORTS, LLAMA)
        assert ran.returncode == 1 and cause in ran.stderr, ran.stderr
        assert len(ran.stderr.splitlines()) == 1


def test_an_unguarded_port_beyond_loopback_is_warned_of(tmp_path: Path) -> None:
    member = Authority(tmp_path, "ca").issue("member").cluster_flags()
    for command, warning in [
        ([*ROUTER, "--host=0.0.0.0"], "without an API key"),
        ([*ROUTER, "--host=0.0.0.0", "--api-key=k"], None),
        ([*ROUTER, "--host=localhost"], None),
        (["prefill", "--host=0.0.0.0"], "without mutual TLS"),
        (["prefill", "--host=0.0.0.0", *member], None),
        (["prefill", "--host=127.0.0.2"], None),
    ]:
        # With no model there, it ends before it serves anyone.
        ran = baton(*command, *FREE_PORTS, str(tmp_path))
        assert "config.json" in ran.stderr
        assert warning in ran.stderr if warning else "warning" not in ran.stderr, command


def install(source: Identity, mounted: Identity) -> Identity:
    for name, path in vars(source).items():
        shutil.copy(path, getattr(mounted, name))
    return mounted


def test_renewed_files_take_effect_and_broken_ones_do_not(tmp_path: Path) -> None:
    old, new = (Authority(tmp_path, f"{age}-ca").issue(age) for age in ("old", "new"))
    mounted = install(old, Identity(tmp_path / "tls.crt", tmp_path / "tls.key", tmp_path / "ca"))
    keys, log = tmp_path / "keys", tmp_path / "log"
    keys.write_text("old-key\n")
    flags = [*mounted.tls_flags(), *mounted.cluster_flags(), f"--api-key-file={keys}"]

    def let_in(cluster: Cluster, identity: Identity, key: str) -> list[bool]:
        """At each of the four ports, on new connections."""
        with httpx.Client(verify=identity.trust(), trust_env=False, timeout=60) as http:
            url = cluster.http.base_url.join("/status")
            try:
                answers = [http.get(url, headers={"Authorization": f"Bearer {key}"}).is_success]
            except httpx.ConnectError:
                answers = [False]
        with dial(cluster.router.grpc_address, identity) as channel:
            answers.append(outcome(channel, STATUS, f"Bearer {key}") == "OK")
        for node in ("prefill-0", "decode-0"):
            with dial(cluster.processes[node].grpc_address, identity, identity) as channel:
                answers.append(outcome(channel, HEALTH) != NO_CONNECTION)
        return answers

    with (
        log.open("w") as output,
        serve(LLAMA, *flags, log=output, key="new-key", trust=new.trust()) as cluster,
    ):
        shutil.copy(new.cert, mounted.cert)
        keys.write_text("")
        # Two identities in the router, and one in each node.
        eventually(lambda: log.read_text().count("is not the key of") >= 4, "all have seen it")
        eventually(lambda: "holds no key" in log.read_text(), "the router has seen the keys")
        assert all(let_in(cluster, old, "old-key"))

        install(new, mounted)
        keys.write_text("new-key\n")
        eventually(lambda: all(let_in(cluster, new, "new-key")), "the new files are in use")
        assert not any(let_in(cluster, old, "new-key"))
        assert let_in(cluster, new, "old-key") == [False, False, True, True]

        # The router and the decode node must dial its successor with the new files.
        assert cluster.metric("decode-0", "baton_kv_transfer_bytes_total") == 0
        cluster.kill("prefill-0")
        eventually(lambda: "restarted prefill-0" in log.read_text(), "it is restarted")

        def hands_off() -> bool:
            chat(cluster, messages=user(f"{time.monotonic()} " * 8), max_tokens=2)
            return cluster.metric("decode-0", "baton_kv_transfer_bytes_total") > 0

        eventually(hands_off, "KV moves")


def test_a_key_guards_grpc_without_tls() -> None:
    program = ("env", "BATON_API_KEY=one two", PROGRAM)
    with (
        serve(LLAMA, "--prefill-replicas=0", program=program) as cluster,
        dial(cluster.router.grpc_address) as channel,
    ):
        assert outcome(channel, STATUS) == outcome(channel, STATUS, "Bearer x") == "UNAUTHENTICATED"
        assert outcome(channel, STATUS, "Bearer two") == outcome(channel, HEALTH) == "OK"
        assert cluster.http.get("/status").status_code == 401
        address = f"--address={cluster.router.grpc_address}"
        assert baton("status", address, "--api-key=one").returncode == 0


def test_the_variables_of_kubernetes_services_change_nothing(tiny: Cluster) -> None:
    variables = []
    for service in ["BATON", "BATON_ROUTER", "BATON_GRPC", "BATON_API_KEY", "BATON_CONFIG"]:
        variables += [
            f"{service}_PORT=tcp://127.0.0.9:8000",
            f"{service}_PORT_8000_TCP=tcp://127.0.0.9:8000",
            f"{service}_PORT_8000_TCP_ADDR=127.0.0.9",
            f"{service}_SERVICE_HOST=127.0.0.9",
            f"{service}_SERVICE_PORT=8000",
            f"{service}_SERVICE_PORT_GRPC=50051",
        ]
    with serve(LLAMA, program=("env", *variables, PROGRAM)) as cluster:
        replies = [chat(c, messages=user("Hi"), max_tokens=8, seed=1) for c in (cluster, tiny)]
        assert replies[0] == replies[1]


@pytest.mark.usefixtures("generated")
def test_an_old_connection_is_given_up_and_its_stream_goes_on() -> None:
    messages = importlib.import_module("baton.v1.inference_pb2")
    services = importlib.import_module("baton.v1.inference_pb2_grpc")
    sampling = {"max_tokens": 600, "ignore_eos": True, "logprobs": 20}
    # With a narrow window, the stream stays open for as long as this test does not read it.
    narrow = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    with (
        serve(LLAMA, "--prefill-replicas=0", "--grpc-max-connection-age=0.5") as cluster,
        grpc.insecure_channel(
            cluster.router.grpc_address, [*narrow, ("grpc.enable_http_proxy", 0)]
        ) as channel,
    ):
        request = messages.GenerateRequest(prompt="Hello", sampling=sampling)
        stream = services.InferenceStub(channel).Generate(request, timeout=PATIENCE_SECONDS)
        responses = [next(stream)]
        states: list[grpc.ChannelConnectivity] = []
        channel.subscribe(states.append)
        eventually(lambda: grpc.ChannelConnectivity.IDLE in states, "the router says to go away")
        channel.unsubscribe(states.append)
        time.sleep(1.5)
        assert outcome(channel, STATUS) == "OK"
        responses += stream
        assert sum(response.ByteSize() for response in responses) > 2 * 65_536
        assert sum(len(response.token_ids) for response in responses) == 600
