"""A real Prometheus, set up from a release's objects as the Prometheus Operator would do it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx
from control_plane import Json
from processes import PATIENCE_SECONDS, running, wait_for
from release import Release

ADDRESS = "127.0.0.1:9090"
POD = "__meta_kubernetes_pod"


class Prometheus:
    """Made by scraping()."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def get(self, route: str, params: Json | None = None) -> Any:
        response = self._http.get(f"/api/v1/{route}", params=params)
        assert response.is_success, f"{params}: {response.text}"
        return response.json()["data"]

    def values(self, query: str, at: float | str = "") -> list[float]:
        """One for each series, now or at a Unix time."""
        result = self.get("query", {"query": query, "time": at})["result"]
        return [float(series["value"][1]) for series in result]


def _scrape_config(release: Release) -> Json:
    monitor = release.get("PodMonitor")["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    wanted = {f"{POD}_container_port_name": endpoint["port"]}
    for label, value in monitor["selector"]["matchLabels"].items():
        wanted[POD + "_label_" + re.sub(r"\W", "_", label)] = value
    rules = [{"action": "keep", "source_labels": [k], "regex": v} for k, v in wanted.items()]
    rules += [
        {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
        {"source_labels": [f"{POD}_name"], "target_label": "pod"},
    ]
    for rule in endpoint["relabelings"]:
        rules.append({re.sub("([A-Z])", r"_\1", key).lower(): rule[key] for key in rule})
    discovery = {"role": "pod", "kubeconfig_file": str(release.api.kubeconfig)}
    return {
        "job_name": "baton",
        "scrape_interval": endpoint["interval"],
        "metrics_path": endpoint["path"],
        "kubernetes_sd_configs": [discovery | {"namespaces": {"names": [release.namespace]}}],
        "relabel_configs": rules,
    }


@contextmanager
def scraping(release: Release) -> Iterator[Prometheus]:
    """Finds the pods through the API server, and evaluates the release's alerts."""
    folder = release.folder / "prometheus"
    folder.mkdir()
    config = {
        "global": {"evaluation_interval": "5s"},
        "rule_files": ["rules.json"],
        "scrape_configs": [_scrape_config(release)],
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "rules.json").write_text(json.dumps(release.get("PrometheusRule")["spec"]))
    command = [
        "prometheus",
        f"--config.file={folder}/config.json",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={ADDRESS}",
    ]
    with (
        running(command, folder / "prometheus.log") as server,
        httpx.Client(
            base_url=f"http://{ADDRESS}", timeout=PATIENCE_SECONDS, trust_env=False
        ) as http,
    ):

        def ready() -> bool:
            assert server.poll() is None, "Prometheus has ended"
            with suppress(httpx.TransportError):
                return http.get("/-/ready").is_success
            return False

        wait_for(ready, "Prometheus")
        yield Prometheus(http)
