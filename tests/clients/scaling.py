"""Measures requests at a usual size and at ten times it, and refusals past the limits.

Each size gets a fresh cluster of the real model. Time is the median of three requests, and memory
is how far they raised the peak of the process that grew most. An argument chooses cases by name.
"""

import json
import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cluster import REAL_MODEL, Cluster, serve
from replies import user
from schemas import response_format

CHAT = "/v1/chat/completions"
# Prints tools. The model's own template leaves them out, so that any number fits the context.
HERMES = f"--chat-template={Path(__file__).parent / 'hermes.jinja'}"
# Every request differs, so no cache helps.
RANDOM = random.Random(1)


def letters(size: int) -> str:
    return "".join(RANDOM.choices("etaoinshrdlu", k=size))


def prose(size: int) -> str:
    return "".join(RANDOM.choices("etaoinshrdlu   ", k=size))


def schema(properties: int) -> dict[str, Any]:
    kinds = [{"type": "string"}, {"type": "integer"}, {"enum": ["a", "b"]}, {"type": "boolean"}]
    fields = {letters(12): kinds[i % len(kinds)] for i in range(properties)}
    return {"type": "object", "properties": fields, "required": list(fields)[::2]}


def tools(count: int) -> list[dict[str, Any]]:
    functions = [
        {"name": letters(12), "description": prose(100), "parameters": schema(4)}
        for _ in range(count)
    ]
    return [{"type": "function", "function": function} for function in functions]


def turns(count: int) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[i % 2], "content": prose(200)} for i in range(count)]


def chat(**fields: Any) -> tuple[str, Any]:
    return CHAT, {"messages": user("Hi"), "max_tokens": 1} | fields


def nested(depth: int) -> Any:
    return json.loads("[" * depth + "]" * depth)


Request = Callable[[int], tuple[str, Any]]
# By name: the sizes, the flag, and the request of a size.
CASES: dict[str, tuple[list[int], str, Request]] = {
    "one token of the model": ([1], HERMES, lambda _: chat()),
    "bytes of words": ([10**5, 10**6], HERMES, lambda n: ("/tokenize", {"prompt": prose(n)})),
    "bytes, no spaces": ([10**5, 10**6], HERMES, lambda n: ("/tokenize", {"prompt": letters(n)})),
    "bytes, all alike": ([10**5, 10**6], HERMES, lambda n: ("/tokenize", {"prompt": "a" * n})),
    "messages": ([500, 5000], HERMES, lambda n: ("/tokenize", {"messages": turns(n)})),
    "tools in the prompt": (
        [100, 1000],
        HERMES,
        lambda n: ("/tokenize", {"messages": user("Hi"), "tools": tools(n)}),
    ),
    "tools, one required": (
        [100, 1000],
        "--tool-call-parser=hermes",
        lambda n: chat(tools=tools(n), tool_choice="required"),
    ),
    "properties of a schema": (
        [200, 2000],
        HERMES,
        lambda n: chat(response_format=response_format(schema(n))),
    ),
    "values of an enum": (
        [1000, 10000],
        HERMES,
        lambda n: chat(response_format=response_format({"enum": [letters(12) for _ in range(n)]})),
    ),
}
REFUSALS: dict[str, Callable[[], tuple[str, Any]]] = {
    "1 MB of words": lambda: chat(messages=user(prose(10**6))),
    "15 MB with no spaces": lambda: chat(messages=user(letters(10**5) * 150)),
    "a body of 17 MiB": lambda: chat(messages=user("a" * (17 << 20))),
    "200,000 messages": lambda: chat(messages=user("Hi") * 200_000),
    "20,000 tools": lambda: chat(tools=tools(20_000), tool_choice="required"),
    "200,000 properties": lambda: chat(response_format=response_format(schema(200_000))),
    "JSON 500 deep": lambda: chat(metadata=nested(500)),
    "a pattern that explodes": lambda: chat(guided_regex="((a{1000}){1000}){1000}"),
    "n of a million": lambda: chat(n=10**6),
    "100,000 stop strings": lambda: chat(stop=["a"] * 100_000),
}


def peaks_mib(cluster: Cluster) -> dict[str, float]:
    pages = {n: Path(f"/proc/{p.pid}/status").read_text() for n, p in cluster.processes.items()}
    return {n: int(re.findall(r"VmHWM:\s*(\d+)", page)[0]) / 1024 for n, page in pages.items()}


def measure(name: str, flag: str, requests: list[tuple[str, Any]]) -> None:
    with serve(REAL_MODEL, flag) as cluster:
        # The first grammar makes each node index the vocabulary.
        path, warm_up = chat(response_format={"type": "json_object"})
        cluster.http.post(path, json=warm_up).raise_for_status()
        before, seconds = peaks_mib(cluster), []
        for path, body in requests:
            content = json.dumps(body).encode()
            start = time.perf_counter()
            reply = cluster.http.post(path, content=content)
            seconds.append(time.perf_counter() - start)
        growth, process = max((mib - before[n], n) for n, mib in peaks_mib(cluster).items())
    error = "" if reply.is_success else reply.json()["error"]["message"][:100]
    print(
        f"{name:32} {len(content):>10,} bytes {1000 * statistics.median(seconds):7.1f} ms "
        f"{growth:6.1f} MiB ({process}) {reply.status_code} {error}",
        flush=True,
    )


if __name__ == "__main__":
    chosen = sys.argv[1] if len(sys.argv) > 1 else ""
    for name, (sizes, flag, request) in CASES.items():
        for size in sizes if re.search(chosen, name) else []:
            measure(f"{size:,} {name}", flag, [request(size) for _ in range(3)])
    for name, refused in REFUSALS.items():
        if re.search(chosen, name):
            measure(name, HERMES, [refused()] * 3)
