"""What the real API server and its controllers make of the chart. No pod runs here."""

import json
from pathlib import Path

import pytest
from container import command_of
from control_plane import Json
from processes import CommandError, run, wait_for
from release import CHART, Kubernetes, Release

ROLES = ("router", "prefill", "decode")
GPU_EXAMPLE = CHART / "examples/gpu.yaml"
RDMA = {"gpu": {"enabled": True}, "rdma": {"enabled": True, "resources": {"rdma/hca": 1}}}


def admitted(release: Release, role: str) -> Json:
    """A pod that the role's Deployment has made."""
    return wait_for(lambda: release.pod_objects(role), f"a {role} pod")[0]


def container(release: Release, role: str) -> Json:
    return dict(admitted(release, role)["spec"]["containers"][0])


def flags(release: Release, role: str) -> dict[str, str]:
    return dict(word[2:].partition("=")[::2] for word in container(release, role)["args"][2:])


def volume(release: Release, role: str, mount_path: str) -> Json:
    names = {
        mount["mountPath"]: mount["name"] for mount in container(release, role)["volumeMounts"]
    }
    volumes = admitted(release, role)["spec"]["volumes"]
    return next(each for each in volumes if each["name"] == names[mount_path])


@pytest.fixture(scope="module")
def gpu(kubernetes: Kubernetes) -> Release:
    release = kubernetes.release("gpu")
    release.apply(GPU_EXAMPLE, {"router": {"autoscaling": {"enabled": True}}})
    return release


@pytest.mark.parametrize("example", ["cpu", "gpu"])
def test_the_examples_pass_helms_linter(example: str) -> None:
    run(["helm", "lint", "--strict", CHART, f"--values={CHART}/examples/{example}.yaml"])


def test_the_restricted_profile_admits_every_pod_of_the_gpu_example(gpu: Release) -> None:
    for role in ROLES:
        on_gpu = role != "router"
        limits = container(gpu, role)["resources"]["limits"]
        assert limits.get("nvidia.com/gpu") == ("4" if on_gpu else None)
        variables = {variable["name"]: variable for variable in container(gpu, role)["env"]}
        assert ("NCCL_SOCKET_IFNAME" in variables) == on_gpu
        assert variables["HF_TOKEN"]["valueFrom"]["secretKeyRef"]["name"] == "hub-token"
        cache = volume(gpu, role, variables["HF_HOME"]["value"])
        assert cache["persistentVolumeClaim"]["claimName"] == "models"
        if on_gpu:
            assert volume(gpu, role, "/dev/shm")["emptyDir"]["medium"] == "Memory"


def test_a_pod_has_longer_to_stop_than_its_drain_takes(gpu: Release) -> None:
    for role in ROLES:
        given = flags(gpu, role)
        timeout = int(given["drain-timeout"])
        # A node hands its requests back 5 s early.
        assert timeout - 5 - int(given.get("drain-delay", 0)) >= 300
        assert admitted(gpu, role)["spec"]["terminationGracePeriodSeconds"] > timeout


def test_turning_autoscaling_on_keeps_the_pods(kubernetes: Kubernetes) -> None:
    release = kubernetes.release("growing")
    release.apply(CHART / "examples/cpu.yaml", {"decode": {"replicas": 3}})
    release.apply(GPU_EXAMPLE)
    assert release.get("ScaledObject", "decode")
    assert release.get("Deployment", "decode")["spec"]["replicas"] == 3


def test_each_disruption_budget_covers_its_roles_pods(gpu: Release) -> None:
    def expected_pods() -> list[int]:
        return [gpu.get("PodDisruptionBudget", role)["status"]["expectedPods"] for role in ROLES]

    # Without KEDA, an autoscaled Deployment has one pod.
    wait_for(lambda: expected_pods() == [1, 1, 1], "the budgets")


def test_the_network_policy_opens_only_metrics_to_others(kubernetes: Kubernetes) -> None:
    release = kubernetes.release("policy")
    release.apply()
    own = {"app.kubernetes.io/name": "baton", "app.kubernetes.io/instance": "policy"}
    members = {"from": [{"podSelector": {"matchLabels": own}}]}
    first, second = release.get("NetworkPolicy", "nodes")["spec"]["ingress"]
    assert first == members
    assert second["ports"] == [{"port": int(flags(release, "decode")["port"]), "protocol": "TCP"}]
    release.apply({"networkPolicy": {"metricsFrom": []}})
    assert release.get("NetworkPolicy", "nodes")["spec"]["ingress"] == [members]


def test_monitoring_and_scaling_see_only_their_own_release(gpu: Release) -> None:
    own = 'namespace="ns-gpu",release="gpu",'
    groups = gpu.get("PrometheusRule")["spec"]["groups"]
    queries = [rule["expr"] for group in groups for rule in group["rules"]]
    assert queries
    for role in ROLES:
        scaler = gpu.get("ScaledObject", role)["spec"]
        assert scaler["scaleTargetRef"]["name"] == gpu.get("Deployment", role)["metadata"]["name"]
        queries.append(scaler["triggers"][0]["metadata"]["query"])
    for query in queries:
        assert query.count(own) == query.count("{") > 0, query
    (endpoint,) = gpu.get("PodMonitor")["spec"]["podMetricsEndpoints"]
    assert {rule["targetLabel"] for rule in endpoint["relabelings"]} == {"release", "component"}
    files = {f"baton-{file.name}": file.read_text() for file in CHART.glob("dashboards/*")}
    assert gpu.get("ConfigMap", "dashboards")["data"] == files


def test_rdma_needs_the_privileged_profile(kubernetes: Kubernetes) -> None:
    release = kubernetes.release("rdma-refused")
    release.apply(RDMA)

    def refusals() -> list[str]:
        conditions = release.get("Deployment", "decode")["status"].get("conditions", [])
        return [each["message"] for each in conditions if each["type"] == "ReplicaFailure"]

    (message,) = wait_for(refusals, "the refusal")
    assert "PodSecurity" in message and "IPC_LOCK" in message
    assert admitted(release, "router") and not release.pod_objects("decode")

    release = kubernetes.release("rdma", profile="privileged")
    release.apply(RDMA)
    for role in ("prefill", "decode"):
        assert container(release, role)["securityContext"]["capabilities"]["add"] == ["IPC_LOCK"]
        assert container(release, role)["resources"]["limits"]["rdma/hca"] == "1"


def test_pods_are_sized_for_their_ranks_and_share_a_block_size(kubernetes: Kubernetes) -> None:
    release = kubernetes.release("ranks")
    layout = {"tensorParallelSize": 3, "contextParallelSize": 2, "interleaveSize": 32}
    resources = {"requests": {"cpu": "250m"}, "limits": {"ephemeral-storage": 1_000_000_000}}
    decode = {**layout, "resourcesPerRank": resources}
    release.apply({"gpu": {"enabled": True}, "allowUnlikeNumerics": True, "decode": decode})

    given = container(release, "decode")["resources"]
    assert given["requests"]["cpu"] == "1500m"
    limits = {"cpu": "12", "memory": "24Gi", "ephemeral-storage": "6G", "nvidia.com/gpu": "6"}
    assert given["limits"] == limits
    assert volume(release, "decode", "/dev/shm")["emptyDir"]["sizeLimit"] == "6Gi"
    assert container(release, "prefill")["resources"]["limits"]["nvidia.com/gpu"] == "1"
    prefill = flags(release, "prefill")
    assert prefill["block-size"] == "64" and "allow-unlike-numerics" in prefill
    assert flags(release, "decode") == prefill | {
        "tensor-parallel-size": "3",
        "context-parallel-size": "2",
        "cp-kv-cache-interleave-size": "32",
    }


def test_values_reach_the_process_as_they_were_written(kubernetes: Kubernetes) -> None:
    text = "a: $(POD_NAME) $$ $$(HF_HOME) '\"\\n\n{{ .Values }} <é> #"
    speculation = {"method": "eagle3", "model": text, "num_speculative_tokens": 2}
    release = kubernetes.release("1e3")
    release.apply(
        {
            "model": text,
            "env": {"TEXT": text, "NUMBER": 10_000_000, "NO": False},
            "flags": {"chat-template": text, "max-queued-requests": 5},
            "nodeFlags": {"num-kv-blocks": 10_000_000, "enable-prefix-caching": True},
            "prefill": {"replicas": 0},
            "decode": {
                "flags": {"enable-prefix-caching": False, "max-queued-requests": 0},
                "speculativeConfig": speculation,
                "podAnnotations": {"note": text},
            },
        }
    )
    pod = admitted(release, "decode")
    arguments, environment = command_of(release.api, pod)
    assert arguments[:2] == ["decode", text]
    assert set(arguments) >= {
        f"--chat-template={text}",
        "--num-kv-blocks=10000000",
        "--enable-prefix-caching=false",
        "--max-queued-requests=0",
        f"--node-name={pod['metadata']['name']}",
    }
    (config,) = (word for word in arguments if word.startswith("--speculative-config="))
    assert json.loads(config.partition("=")[2]) == speculation
    assert [environment[name] for name in ("TEXT", "NUMBER", "NO")] == [text, "10000000", "false"]
    assert pod["metadata"]["annotations"]["note"] == text
    assert flags(release, "router").keys().isdisjoint({"prefill", "num-kv-blocks"})


def test_upgrades_keep_the_generated_secrets(kubernetes: Kubernetes, gpu: Release) -> None:
    release = kubernetes.release("secrets")
    notes = release.apply()
    before = {name: release.secret(name) for name in ("api-key", "cluster-tls", "tls")}
    assert all(data != gpu.secret(name) for name, data in before.items())
    key = before["api-key"]["api-key"]
    assert key not in notes + json.dumps([admitted(release, role) for role in ROLES])
    assert "ca.key" not in json.dumps(admitted(release, "router"))
    release.apply({"drainTimeout": 7})
    assert {name: release.secret(name) for name in before} == before

    release.apply({"tls": {"extraHosts": ["llm.example.com"]}})
    (release.folder / "ca.crt").write_text(before["tls"]["ca.crt"])
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", f"{release.folder}/ca.crt"]
    run([*verify, "-verify_hostname", "llm.example.com"], stdin=release.secret("tls")["tls.crt"])


def test_existing_secrets_take_the_place_of_generated_ones(kubernetes: Kubernetes) -> None:
    release = kubernetes.release("own")
    release.apply({name: {"existingSecret": "mine"} for name in ("apiKey", "tls", "clusterTls")})
    assert not release.api.all("Secret", release.namespace, "app.kubernetes.io/name=baton")
    for flag in ("api-key-file", "tls-key-file", "cluster-ca-file"):
        file = Path(flags(release, "router")[flag])
        secret = volume(release, "router", str(file.parent))["secret"]
        assert secret["secretName"] == "mine"
        assert file.name in {item["path"] for item in secret["items"]}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("decode.replica=3", "replica"),
        ("decode.replicas=0", "/decode/replicas"),
        ("model=--help", "/model"),
        ("prefill.contextParallelSize=3", "/prefill/contextParallelSize"),
        ("prefill.resourcesPerRank.limits.memory=1.5Gi", "/limits/memory"),
        ("router.flags.api-key=x", "api-key cannot be given: the chart sets it from apiKey"),
        ("nodeFlags.revision=v2", "revision belongs in the top-level"),
        ("decode.tensorParallelSize=2", "differ in layout .* allowUnlikeNumerics=true"),
        ("decode.flags.quantization=fp8", "differ in quantization"),
        ("allowUnlikeNumerics=true,decode.flags.kv-cache-dtype=fp8", "differ in kv-cache-dtype"),
        ("decode.rollingUpdate.maxUnavailable=2", "an update leaves none"),
        ("router.autoscaling.enabled=true,router.autoscaling.minReplicas=9", "minReplicas is more"),
        ("rdma.enabled=true", "needs gpu.enabled"),
    ],
)
def test_bad_values_are_refused_by_name(setting: str, message: str) -> None:
    with pytest.raises(CommandError, match=message):
        run(["helm", "template", CHART, f"--set={setting}"])
