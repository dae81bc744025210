"""The chart, installed by the real Helm."""

import json
import random
import shutil
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from container import FIXTURES
from control_plane import Api, Json
from kubelet import COMPONENT, Kubelet, running_pods
from processes import PATIENCE_SECONDS, run, wait_for

# Under Bazel this file is a link, whose target has the chart beside it with no links in it.
CHART = Path(__file__).resolve().parents[2] / "deploy/helm/baton"
MODELS = ("llama", "qwen2")
# Beneath the values of every release whose pods run: small pods and short waits.
SMALL = {
    "model": "/models/llama",
    "volumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}],
    "volumeMounts": [{"name": "models", "mountPath": "/models", "readOnly": True}],
    "flags": {"served-model-name": "model"},
    "nodeFlags": {"threads": 1, "num-kv-blocks": 512, "max-model-len": 1024},
    "dnsCacheSeconds": 0,
    "router": {"drainDelay": 3},
}


@dataclass(frozen=True)
class Pod:
    name: str
    ip: str
    labels: dict[str, str] = field(hash=False)

    @property
    def metrics_address(self) -> str:
        return f"{self.ip}:8000"


class Release:
    """Each has a namespace of its own. Its objects' names begin with `stem`."""

    def __init__(self, api: Api, name: str, folder: Path, profile: str) -> None:
        self.api, self.name, self.namespace, self.folder = api, name, f"ns-{name}", folder
        self.stem = f"baton-{name}"
        self._value_files: list[Path] = []
        labels = {"pod-security.kubernetes.io/enforce": profile}
        api.create("Namespace", "", {"name": self.namespace, "labels": labels})
        wait_for(lambda: api.all("ServiceAccount", self.namespace), "the default account")

    def apply(self, *layers: Json | Path) -> str:
        """Installs or upgrades, with these values on top of the earlier ones. Returns the notes."""
        for layer in layers:
            file = self.folder / f"values-{len(self._value_files)}.yaml"
            file.write_text(layer.read_text() if isinstance(layer, Path) else json.dumps(layer))
            self._value_files.append(file)
        flags = [f"--values={file}" for file in self._value_files]
        flags += [f"--kubeconfig={self.api.kubeconfig}", f"--namespace={self.namespace}"]
        # Helm and its Kubernetes client keep caches under HOME.
        helm = ["env", f"HOME={self.folder.parent}", "helm"]
        return run([*helm, "upgrade", "--install", self.name, str(CHART), *flags])

    def get(self, kind: str, suffix: str = "") -> Json:
        return self.api.get(kind, self.namespace, f"{self.stem}-{suffix}".rstrip("-"))

    def secret(self, suffix: str) -> dict[str, str]:
        return self.api.secret(self.namespace, f"{self.stem}-{suffix}")

    def pod_objects(self, component: str | None = None) -> list[Json]:
        return self.api.all("Pod", self.namespace, f"{COMPONENT}={component}" if component else "")


class ServiceTransport(httpx.HTTPTransport):
    """Does what kube-proxy does: each request goes to one of the Service's ready endpoints."""

    def __init__(self, api: Api, context: ssl.SSLContext) -> None:
        super().__init__(verify=context, limits=httpx.Limits(max_keepalive_connections=0))
        self._api = api

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        service, namespace, _ = request.url.host.split(".")
        endpoints = self._api.endpoints(namespace, service)
        if not endpoints:
            raise httpx.ConnectError(f"{service} has no ready endpoint")
        request.extensions = {**request.extensions, "sni_hostname": request.url.host}
        request.url = request.url.copy_with(host=random.choice(endpoints))
        return super().handle_request(request)


class RunningRelease(Release):
    kubelet: Kubelet

    def pods(self, component: str | None = None) -> list[Pod]:
        """Those that run and have not been told to stop."""
        return [
            Pod(pod["metadata"]["name"], pod["status"]["podIP"], pod["metadata"]["labels"])
            for pod in self.pod_objects(component)
            if "podIP" in pod["status"] and "deletionTimestamp" not in pod["metadata"]
        ]

    def client(self) -> httpx.Client:
        """A client of the Service, with the key and the CA that the release has now."""
        context = ssl.create_default_context(cadata=self.secret("tls")["ca.crt"])
        return httpx.Client(
            base_url=f"https://{self.stem}.{self.namespace}.svc:8000",
            headers={"Authorization": f"Bearer {self.secret('api-key')['api-key']}"},
            transport=ServiceTransport(self.api, context),
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def wait_until_rolled_out(self) -> None:
        """Until every pod is new and ready, and the old ones have gone."""

        def done() -> bool:
            assert not self.kubelet.faults
            wanted = 0
            for deployment in self.api.all("Deployment", self.namespace):
                status, replicas = deployment["status"], deployment["spec"]["replicas"]
                if status.get("observedGeneration") != deployment["metadata"]["generation"]:
                    return False
                if any(status.get(f"{kind}Replicas") != replicas for kind in ("updated", "ready")):
                    return False
                wanted += replicas
            return len(self.pod_objects()) == wanted

        wait_for(done, "the rollout")


class Kubernetes:
    def __init__(self, api: Api, folder: Path) -> None:
        self.api, self._folder = api, folder
        for model in MODELS:
            shutil.copytree(FIXTURES / model, folder / "claims/models" / model)

    def release(self, name: str, profile: str = "restricted") -> Release:
        """One that has yet to be applied. Its pods will be admitted, but will not run."""
        (self._folder / name).mkdir()
        return Release(self.api, name, self._folder / name, profile)

    @contextmanager
    def install(self, name: str, *layers: Json | Path) -> Iterator[RunningRelease]:
        """The CPU example under SMALL and `layers`, serving for as long as the block lasts."""
        folder = self._folder / name
        folder.mkdir()
        release = RunningRelease(self.api, name, folder, "restricted")
        claims = self._folder / "claims"
        with running_pods(self.api, release.namespace, folder, claims) as release.kubelet:
            release.apply(CHART / "examples/cpu.yaml", SMALL, *layers)
            release.wait_until_rolled_out()
            yield release
