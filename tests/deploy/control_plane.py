"""A real etcd, kube-apiserver and kube-controller-manager on loopback, and a client of the API."""

import base64
import json
import secrets
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from network import GATEWAY
from processes import PATIENCE_SECONDS, run, running, wait_for

Json = dict[str, Any]

SERVER = "https://127.0.0.1:6443"
ETCD = "http://127.0.0.1:2379"
NODE = "node"
# The kinds that are not in the core group. Those of operators are stand-ins that take any field.
GROUPS = {
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Deployment": "apps/v1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "NetworkPolicy": "networking.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
}
OPERATORS = {
    "PodMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}


def _plural(kind: str) -> str:
    return kind.lower().replace("policy", "policie") + "s"


def path(kind: str, namespace: str = "", name: str = "") -> str:
    group = (GROUPS | OPERATORS).get(kind)
    scope = f"/namespaces/{namespace}" if namespace else ""
    root = f"/apis/{group}" if group else "/api/v1"
    return f"{root}{scope}/{_plural(kind)}/{name}".rstrip("/")


class Api:
    """Made by start(). Thread-safe."""

    def __init__(self, kubeconfig: Path, token: str, ca: Path) -> None:
        self.kubeconfig = kubeconfig
        self.http = httpx.Client(
            base_url=SERVER,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=ca),
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def call(self, method: str, url: str, body: Json | None = None, **query: str) -> Json:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind}
        response = self.http.request(method, url, json=body, params=query, headers=headers)
        assert response.is_success, f"{method} {url}: {response.text}"
        return dict(response.json())

    def get(self, kind: str, namespace: str, name: str) -> Json:
        return self.call("GET", path(kind, namespace, name))

    def all(self, kind: str, namespace: str, selector: str = "") -> list[Json]:
        return list(self.call("GET", path(kind, namespace), labelSelector=selector)["items"])

    def create(self, kind: str, namespace: str, metadata: Json, **fields: Any) -> None:
        self.call("POST", path(kind, namespace), {"metadata": metadata, **fields})

    def secret(self, namespace: str, name: str) -> dict[str, str]:
        data = self.get("Secret", namespace, name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def endpoints(self, namespace: str, service: str) -> list[str]:
        """The addresses that kube-proxy and the cluster's DNS would use for a Service."""
        slices = self.all("EndpointSlice", namespace, f"kubernetes.io/service-name={service}")
        endpoints = [endpoint for part in slices for endpoint in part["endpoints"] or []]
        return [each["addresses"][0] for each in endpoints if each["conditions"]["ready"]]


@contextmanager
def start(folder: Path) -> Iterator[Api]:
    token, key, ca = secrets.token_hex(), folder / "accounts.key", folder / "apiserver.crt"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key])
    kubeconfig = folder / "kubeconfig"
    kubeconfig.touch(0o600)
    kubeconfig.write_text(json.dumps(_kubeconfig(token, ca)))
    with ExitStack() as stack:

        def launch(program: str, *flags: str) -> Any:
            return stack.enter_context(running([program, *flags], folder / f"{program}.log"))

        launch(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={ETCD}",
            f"--advertise-client-urls={ETCD}",
            "--unsafe-no-fsync",
        )
        server = launch(
            "kube-apiserver",
            f"--etcd-servers={ETCD}",
            "--bind-address=127.0.0.1",
            f"--advertise-address={GATEWAY}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens.csv",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={SERVER}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-priority-and-fairness=false",
        )

        def connect() -> Api | None:
            assert server.poll() is None, "kube-apiserver has ended"
            # It writes its certificate, and then it listens.
            with suppress(OSError, httpx.TransportError):
                api = Api(kubeconfig, token, ca)
                if api.http.get("/readyz").is_success:
                    return api
            return None

        api = wait_for(connect, "kube-apiserver")
        stack.callback(api.http.close)
        launch(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            "--controllers=deployment,disruption,endpointslice,replicaset,serviceaccount",
            "--leader-elect=false",
            "--secure-port=0",
        )
        api.create("Node", "", {"name": NODE})
        for kind in OPERATORS:
            _define(api, kind)
        yield api


def _kubeconfig(token: str, ca: Path) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": "t", "cluster": {"server": SERVER, "certificate-authority": str(ca)}}
        ],
        "users": [{"name": "t", "user": {"token": token}}],
        "contexts": [{"name": "t", "context": {"cluster": "t", "user": "t"}}],
        "current-context": "t",
    }


def _define(api: Api, kind: str) -> None:
    group, version = OPERATORS[kind].split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": _plural(kind)},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    api.create("CustomResourceDefinition", "", {"name": f"{_plural(kind)}.{group}"}, spec=spec)
    wait_for(lambda: api.http.get(path(kind)).is_success, f"the kind {kind}")
