"""A real Prometheus watches a release through load, a lost prefill node and a lost decode node.

Then every query that Baton ships is asked about that time.
"""

import json
import math
import re
import shutil
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from control_plane import Json, path
from host import lacks
from processes import PATIENCE_SECONDS, run, wait_for
from prometheus import Prometheus, scraping
from release import CHART, Kubernetes, RunningRelease
from traffic import traffic

ROLES = ("router", "prefill", "decode")
VALUES: Json = {role: {"autoscaling": {"enabled": True}} for role in ROLES}
# So that every node gets requests.
VALUES["router"]["flags"] = {"routing-policy": "round-robin"}
VALUES["decode"]["speculativeConfig"] = {"method": "ngram", "adaptive": False}
VALUES |= {"podMonitor": {"enabled": True, "interval": "1s"}, "prometheusRule": {"enabled": True}}

DASHBOARDS = {file.stem: json.loads(file.read_text()) for file in CHART.glob("dashboards/*.json")}
TARGETS = {
    f"{name}: {panel['title']}: {target['refId']}": target
    for name, dashboard in sorted(DASHBOARDS.items())
    for panel in dashboard["panels"]
    for target in panel.get("targets", [])
}
# Nothing fails or is preempted here, the KV may beat the first token, and a scrape may see no work.
MAY_BE_ZERO = re.compile(
    r'status=~"overloaded|preemptions|phase="decoder_start"'
    r"|in_flight|waiting|kv_usage_ratio|queued_prompt_tokens"
)
MANUAL_QUERIES = re.findall(r"```promql\n(.*?)```", Path("docs/metrics.md").read_text(), re.DOTALL)


@dataclass(frozen=True)
class Record:
    """What happened between two Unix times."""

    release: RunningRelease
    prometheus: Prometheus
    usages: list[Json]
    start: float
    end: float

    def fill_in(self, query: str, release: str = "") -> str:
        """As Grafana does, with all pods chosen."""
        variables = {
            "namespace": self.release.namespace,
            "release": release or self.release.name,
            "pod": ".*",
            "__rate_interval": "15s",
            "__range": f"{math.ceil(self.end - self.start)}s",
        }
        return re.sub(r"\$(\w+)", lambda found: variables[found[1]], query)

    def history(self, query: str) -> list[Json]:
        window = {"query": query, "start": self.start, "end": self.end, "step": 1}
        return list(self.prometheus.get("query_range", window)["result"])


def freeze_until(release: RunningRelease, prometheus: Prometheus, role: str, query: str) -> None:
    """A frozen node keeps the requests that it is given, so it is sure to be lost with some."""
    before = sum(prometheus.values(query))
    pod = release.pods(role)[0].name
    release.kubelet.signal(pod, signal.SIGSTOP)
    try:
        wait_for(lambda: sum(prometheus.values(query)) > before, f"{query} to grow")
    finally:
        release.kubelet.signal(pod, signal.SIGCONT)


def settle(prometheus: Prometheus) -> None:
    """Until each of the five pods has been seen at its work."""
    work = (
        'sum by (pod) (increase({__name__=~"baton_(handoffs|generated_tokens)_total"}[5s])) > 0'
        ' or increase(baton_computed_tokens_total{component="prefill"}[5s]) > 0'
    )
    links = "baton_kv_link_trial_bytes_per_second"
    wait_for(lambda: len(prometheus.values(work)) == 5, "work on every pod")
    wait_for(lambda: len(prometheus.values(links)) == 2, "both links")


@pytest.fixture(scope="module")
def record(kubernetes: Kubernetes) -> Iterator[Record]:
    with kubernetes.install("watched", VALUES) as release, scraping(release) as prometheus:
        # KEDA's part.
        for role in ROLES:
            replicas = release.get("ScaledObject", role)["spec"]["minReplicaCount"]
            deployment = path("Deployment", release.namespace, f"{release.stem}-{role}")
            release.api.call("PATCH", deployment, {"spec": {"replicas": replicas}})
        release.wait_until_rolled_out()
        start = time.time()
        with traffic(release) as usages:
            settle(prometheus)
            freeze_until(release, prometheus, "decode", "baton_migrations_total")
            freeze_until(release, prometheus, "prefill", "baton_prefill_fallbacks_total")
            settle(prometheus)
        idle = time.time()
        scraped = f"timestamp(baton_build_info) > {idle}"
        wait_for(lambda: len(prometheus.values(scraped)) == 5, "a last scrape")
        yield Record(release, prometheus, usages, start, time.time())


@pytest.fixture(scope="module")
def promtool() -> str:
    return shutil.which("promtool") or lacks("promtool")


@pytest.mark.parametrize("name", TARGETS)
def test_each_panels_query_returns_data(record: Record, name: str) -> None:
    query = TARGETS[name]["expr"]
    found = record.history(record.fill_in(query))
    values = [float(value) for series in found for _, value in series["values"]]
    assert any(map(math.isfinite, values))
    assert MAY_BE_ZERO.search(query) or any(0 < value < math.inf for value in values)
    legend = set(re.findall(r"{{(\w+)}}", TARGETS[name].get("legendFormat", "")))
    assert all(legend <= series["metric"].keys() for series in found)
    assert record.history(record.fill_in(query, release="another")) == []


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_a_dashboards_variables_find_the_release(record: Record, name: str) -> None:
    source, *variables = DASHBOARDS[name]["templating"]["list"]
    assert (source["name"], source["type"]) == ("datasource", "datasource")
    panels = [panel for panel in DASHBOARDS[name]["panels"] if panel["type"] != "row"]
    assert {each["datasource"]["uid"] for each in panels + variables} == {"$datasource"}
    expected = {
        "namespace": [record.release.namespace],
        "release": [record.release.name],
        "pod": sorted(pod.name for pod in record.release.pods()),
    }
    for variable in variables:
        call = re.fullmatch(r"label_values\((.*), (\w+)\)", record.fill_in(variable["query"]))
        assert call
        found = record.prometheus.get(f"label/{call[2]}/values", {"match[]": call[1]})
        assert found == expected[variable["name"]]


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_panels_fill_the_grid_and_do_not_overlap(name: str) -> None:
    panels = DASHBOARDS[name]["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = sorted(
        (y, x)
        for box in (panel["gridPos"] for panel in panels)
        for y in range(box["y"], box["y"] + box["h"])
        for x in range(box["x"], box["x"] + box["w"])
    )
    assert cells == [divmod(cell, 24) for cell in range(len(cells))]


def test_kedas_queries_and_the_manuals_give_one_number(record: Record) -> None:
    assert MANUAL_QUERIES
    scalers = [record.release.get("ScaledObject", role)["spec"] for role in ROLES]
    for query in [*MANUAL_QUERIES, *(each["triggers"][0]["metadata"]["query"] for each in scalers)]:
        values = record.prometheus.values(query, record.end)
        assert len(values) == 1 and 0 <= values[0] < math.inf, query


def test_sums_over_the_routers_equal_what_clients_got(record: Record) -> None:
    for series, field in (("prompt", "prompt"), ("generation", "completion")):
        counts = record.prometheus.values(f"vllm:{series}_tokens_total", record.end)
        assert len(counts) == 2 and min(counts) > 0
        assert sum(counts) == sum(usage[f"{field}_tokens"] for usage in record.usages)


def test_every_series_of_every_alert_exists(record: Record) -> None:
    def evaluated() -> list[Json] | None:
        groups = record.prometheus.get("rules")["groups"]
        rules = [rule for group in groups for rule in group["rules"]]
        return rules if all(rule["health"] != "unknown" for rule in rules) else None

    for rule in wait_for(evaluated, "the rules to be evaluated"):
        assert rule["health"] == "ok", rule
        selectors = re.findall(r"\w+{[^}]*}", rule["query"])
        assert selectors and "baton_" not in re.sub(r"\w+{[^}]*}", "", rule["query"])
        for selector in selectors:
            # CPUs have only one transport.
            here = selector.replace('transport="nccl"', 'transport="grpc"')
            assert record.prometheus.values(here, record.end), selector


@pytest.mark.parametrize("role", ROLES)
def test_promtool_objects_only_to_vllms_colons(promtool: str, record: Record, role: str) -> None:
    url = f"http://{record.release.pods(role)[0].metrics_address}/metrics"
    page = httpx.get(url, trust_env=False, timeout=PATIENCE_SECONDS).text
    assert "baton_build_info" in page
    run([promtool, "check", "metrics"], re.sub(r"(?m)^(# \w+ )?vllm:", r"\1vllm_", page))


def test_each_alert_says_what_to_do_and_passes_its_unit_test(promtool: str) -> None:
    cases = Path(__file__).resolve().with_name("alerts_test.yaml")
    rules = (CHART / "alerts.yaml").read_text()
    names = re.findall(r"- alert: (\w+)", rules)
    assert re.findall(r'alertname="(\w+)"', cases.read_text()) == names
    assert rules.count("summary:") == rules.count("description:") == len(names)
    run([promtool, "check", "rules", "--lint-fatal", CHART / "alerts.yaml"])
    run([promtool, "test", "rules", cases])
