"""The router's page in headless Chromium, before real clusters."""

import json
import math
import os
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from browser import Tab, find_chromium, open_tab
from cluster import FIXTURES, MODEL, Cluster, serve
from host import lacks
from scripted_model import write_scripted_model

MARKUP = "<img src=x onerror=\"document.title='run'\"></p><script>document.title='run'</script>"
RECITAL = f"{MARKUP}\n  &amp; 大😀"
HANDOFF = [
    "Tokenize",
    "Router queue",
    "Decode queue",
    "Prefill queue",
    "Prefill",
    "KV transfer (grpc)",
    "Wait for the last KV",
    "Decode",
]


@pytest.fixture(scope="module")
def chromium() -> Iterator[Tab]:
    with open_tab(find_chromium() or lacks("Chromium")) as tab:
        yield tab


@pytest.fixture
def tab(chromium: Tab) -> Iterator[Tab]:
    yield chromium
    chromium.visit("about:blank")
    problems, chromium.problems = chromium.problems, []
    assert problems == []


@pytest.fixture(scope="module")
def chatty(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """Answers any chat with RECITAL, and has markup for a name."""
    model = write_scripted_model(tmp_path_factory.mktemp("chatty"), {"\n": RECITAL})
    with serve(model, f"--served-model-name={MARKUP}") as cluster:
        yield cluster


def plain_model(folder: Path) -> Path:
    """Has no chat template. Continues "A" with one text, and "B" for as long as it may."""
    write_scripted_model(folder, {"A": " is for ant"})
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<|im_end|>"}')
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 1 << 17}))
    # After a token that has no successor, all logits are equal, and greedy sampling takes token 0.
    (folder / "generation_config.json").write_text('{"temperature": 0, "eos_token_id": 2}')
    return folder


def ask(tab: Tab, prompt: str, max_tokens: int = 200) -> None:
    tab.enter("#max-tokens", str(max_tokens))
    tab.enter("#prompt", prompt)
    tab.press_enter()


@dataclass(frozen=True)
class Bar:
    """`left` and `right` are shares of the track, as drawn."""

    left: float
    right: float
    seconds: float


def seconds_of(text: str) -> float:
    number, unit = text.split()
    return float(number) * {"s": 1, "ms": 0.001}[unit]


def timeline(tab: Tab) -> dict[str, Bar]:
    tab.wait_for("#timeline")
    bars, tracks = (
        tab.each(f".phase {part}", "e.getBoundingClientRect().toJSON()")
        for part in (".bar", ".track")
    )
    rows = zip(tab.each(".phase .name"), tab.each(".phase .time"), bars, tracks, strict=True)
    return {
        name: Bar(
            (bar["left"] - track["left"]) / track["width"],
            (bar["right"] - track["left"]) / track["width"],
            seconds_of(time),
        )
        for name, time, bar, track in rows
    }


def test_the_timeline_is_to_scale(tab: Tab, chatty: Cluster) -> None:
    tab.visit(chatty.router.url)
    ask(tab, "Tell me about relay races. " * 8)
    bars = timeline(tab)
    assert list(bars) == HANDOFF
    totals = re.match(r"first token after (\S+ \w+) .* in (\S+ \w+)", tab.each("#totals")[0])
    assert totals
    first, total = map(seconds_of, totals.groups())
    # Times are rounded, and a bar is at least two pixels wide.
    slack = 0.02 + 0.0002 / total
    for name, bar in bars.items():
        assert bar.right - bar.left == pytest.approx(bar.seconds / total, abs=slack), name
    assert bars["Tokenize"].left == 0
    assert bars["Prefill"].right == pytest.approx(first / total, abs=slack)
    assert bars["KV transfer (grpc)"].right == pytest.approx(bars["Decode"].left, abs=slack)
    assert bars["Decode"].right == pytest.approx(1, abs=slack)
    assert tab.each(".tick")


def test_the_timeline_ignores_the_nodes_clocks(tab: Tab, chatty: Cluster) -> None:
    body = {"prompt": "Clocks differ. " * 8 + "\n", "return_metrics": True}
    record = chatty.http.post("/v1/completions", json=body).json()["metrics"]
    skewed = record | {
        part: {k: v + hours * 3600 if k.endswith("_time") else v for k, v in record[part].items()}
        for part, hours in (("prefill", 1), ("decode", -1))
    }
    tab.visit(chatty.router.url)
    rows = tab.value(f"phasesOf({json.dumps(record)})")
    assert [row[0] for row in rows] == HANDOFF
    assert tab.value(f"phasesOf({json.dumps(skewed)})") == rows


@pytest.mark.parametrize("parts", [("router",), ("router", "prefill", "transfer", "decode")])
def test_after_a_move_only_the_routers_times_are_drawn(
    tab: Tab, chatty: Cluster, parts: tuple[str, ...]
) -> None:
    body = {"prompt": f"Moved with {parts}. " * 4 + "\n", "return_metrics": True}
    reply = chatty.http.post("/v1/completions", json=body).json()
    record = {part: reply["metrics"][part] for part in parts} | {"migrations": 2}
    tab.visit(chatty.router.url)
    tab.value(f"showTimeline({json.dumps(record)}, {json.dumps(reply['usage'])}, [])")
    assert list(timeline(tab)) == ["Tokenize", "Router queue", "Prompt", "Decode"]
    assert "Moved to another decode node 2 times." in tab.each("#notes")[0]


def test_markup_stays_text(tab: Tab, chatty: Cluster) -> None:
    tab.visit(chatty.router.url)
    ask(tab, MARKUP)
    tab.wait_for("#timeline")
    assert tab.each("#answer", "e.innerText") == [RECITAL]
    assert tab.each("#model") == [MARKUP]
    assert tab.value("[document.title, document.images.length]") == ["Baton", 0]


def test_the_policy_stops_markup_and_other_origins(tab: Tab, chatty: Cluster) -> None:
    tab.visit(chatty.router.url)
    with pytest.raises(AssertionError, match="TrustedHTML"):
        tab.value(f"document.body.innerHTML = {json.dumps(MARKUP)}")
    tab.value(f"void fetch('{chatty.processes['decode-0'].url}/health').catch(() => {{}})")
    tab.wait_for("#nodes .node")
    assert any("connect-src" in problem for problem in tab.problems)
    tab.problems.clear()


def test_a_refusal_is_shown_and_the_next_prompt_clears_it(tab: Tab, chatty: Cluster) -> None:
    tab.visit(chatty.router.url)
    ask(tab, "Hello", max_tokens=1_000_000)
    tab.wait_for("#error", "2048")
    assert not tab.each("#timeline")
    ask(tab, "Hello", max_tokens=1)
    tab.wait_for("#totals", "1 token in")
    assert not tab.each("#error")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_on_a_phone(tab: Tab, chatty: Cluster, scheme: str) -> None:
    tab.visit(chatty.router.url, width=320, scheme=scheme)
    ask(tab, "Hello")
    tab.wait_for("#timeline")
    assert max(tab.each("main *", "e.getBoundingClientRect().right")) <= 320
    assert min(tab.each(".phase .track", "e.offsetWidth")) > 200

    def luminance(colour: str) -> float:
        channels = [(int(value) / 255 + 0.055) / 1.055 for value in re.findall(r"\d+", colour)]
        red, green, blue = (math.pow(channel, 2.4) for channel in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    card = luminance(tab.each("section", "getComputedStyle(e).backgroundColor")[0])
    assert (card < 0.5) == (scheme == "dark")
    for colour in set(tab.each("section :not(button)", "getComputedStyle(e).color")):
        darker, lighter = sorted((card, luminance(colour)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour


def test_it_asks_for_the_key(tab: Tab) -> None:
    with serve(FIXTURES / "llama", "--api-key=right", "--prefill-replicas=0") as cluster:
        tab.visit(cluster.router.url)
        tab.enter("#key", "wrong")
        assert not tab.each("#prompt, .node, #key-error")
        assert tab.each("#model") == [""]
        tab.press_enter()
        tab.wait_for("#key-error", "refused")
        tab.enter("#key", "right")
        tab.press_enter()
        ask(tab, "Hello", max_tokens=4)
        assert list(timeline(tab)) == [*HANDOFF[:3], "Prompt, on decode", "Decode"]
        assert tab.each("#model") == [MODEL]
        kept = "location.href + document.cookie + JSON.stringify([localStorage, sessionStorage])"
        assert "right" not in tab.value(kept)


def test_a_model_without_a_template_continues_the_text(tab: Tab, tmp_path: Path) -> None:
    with serve(plain_model(tmp_path)) as cluster:
        tab.visit(cluster.router.url)
        tab.wait_for("#mode", "no chat template")
        ask(tab, "A")
        tab.wait_for("#timeline")
        assert tab.each("#answer") == [" is for ant"]


def test_load_is_live_and_stop_cancels(tab: Tab, tmp_path: Path) -> None:
    with serve(plain_model(tmp_path), "--num-kv-blocks=8192") as cluster:
        tab.visit(cluster.router.url)
        ask(tab, "B", max_tokens=130_000)
        tab.wait_for(".decode .load", "1 running")
        assert tab.each("#send") == ["Stop"]
        tab.each("#send", "e.click()")
        tab.wait_for(".decode .load", "0 running")
        assert tab.each("#send, #error") == ["Send"]
        assert 'baton_requests_total{outcome="cancelled"} 1' in cluster.http.get("/metrics").text


def test_it_follows_a_node_and_the_router_going_away(tab: Tab) -> None:
    with serve(FIXTURES / "llama") as cluster:
        tab.visit(cluster.router.url)
        tab.wait_for("#state", "ready")
        nodes = [cluster.processes[name] for name in ("prefill-0", "decode-0")]
        assert tab.each(".node .address") == [node.grpc_address for node in nodes]
        assert tab.each(".node .state") == ["up", "up"]
        os.kill(nodes[0].pid, signal.SIGSTOP)
        try:
            tab.wait_for(".prefill .state", "down")
        finally:
            os.kill(nodes[0].pid, signal.SIGCONT)
        tab.wait_for(".prefill .state", "up")
    tab.wait_for("#state", "does not answer")
    assert not tab.each(".node")
