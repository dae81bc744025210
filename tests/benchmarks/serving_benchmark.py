"""Speed as clients see it, on two CPU cores. docs/performance.md gives the method."""

import argparse
import contextlib
import itertools
import json
import os
import shlex
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from servers import Baton, Server, pinned, running

ROOT = Path(__file__).resolve().parents[2]
CORES = sorted(os.sched_getaffinity(0))[:2]
Run = dict[str, Any]

# Streams, prompt tokens, reply tokens.
PEER_CASES = {
    "1 stream": (1, 128, 128),
    "16 streams": (16, 128, 128),
    "prompt of 512": (1, 512, 1),
    "prompt of 2,048": (1, 2048, 1),
}
STREAMS = 8
STREAM_TOKENS = 800
ARRIVALS_MS = (3000, 9000, 15000)


@contextlib.contextmanager
def llama_cpp(args: argparse.Namespace, slots: int, context: int) -> Iterator[Server]:
    if not args.llama_server or not args.gguf:
        raise SystemExit("this needs --llama-server and --gguf")
    command = [args.llama_server, "--model", args.gguf, "--threads", "2", "--parallel", str(slots)]
    command += ["--ctx-size", str(slots * context), *shlex.split(args.llama_flags)]
    with running(pinned(CORES, command), "/health") as server:
        yield server


def spread(values: list[float], digits: int = 0) -> str:
    median, least, most = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{median} ({least} to {most})"


def peers(args: argparse.Namespace, baton: Baton) -> None:
    print("| Case | Baton, tokens/s | llama.cpp | Ratio |")
    with baton.cluster(CORES, decode=CORES) as (ours, _):
        for name, (streams, prompt, reply) in PEER_CASES.items():
            figure = "output_throughput" if reply > 1 else "input_throughput"
            flags = {"max_concurrency": streams, "num_prompts": streams, "num_warmups": 0}
            rates: tuple[list[float], list[float]] = ([], [])
            with llama_cpp(args, streams, prompt + 256) as theirs:
                for server in (ours, theirs):
                    baton.bench(server, CORES, input_len=32, output_len=4, **flags)
                for _ in range(args.rounds):
                    for server, own in zip((ours, theirs), rates, strict=True):
                        run = baton.bench(
                            server, CORES, input_len=prompt, output_len=reply, **flags
                        )
                        own.append(run[figure])
            ratios = [a / b for a, b in zip(*rates, strict=True)]
            print(f"| {name} | {spread(rates[0])} | {spread(rates[1])} | {spread(ratios, 2)} |")


def replay(baton: Baton, server: Server, arrivals_ms: tuple[int, ...]) -> list[Run]:
    """The streams, then the long prompts."""
    ids = itertools.count()
    shapes = [(0, 128, STREAM_TOKENS)] * STREAMS + [(at, 2048, 8) for at in arrivals_ms]
    with tempfile.NamedTemporaryFile("w") as trace:
        for at, prompt, reply in shapes:
            line = {"timestamp": at, "input_length": prompt, "output_length": reply}
            blocks = list(itertools.islice(ids, prompt // 512))
            print(json.dumps({**line, "hash_ids": blocks}), file=trace, flush=True)
        flags = {"dataset_name": "mooncake", "dataset_path": trace.name, "num_warmups": 0}
        return list(baton.bench(server, CORES, **flags)["requests"])


def gaps_ms(streams: list[Run], start: float, end: float) -> list[float]:
    pairs = (pair for stream in streams for pair in itertools.pairwise(stream["chunks_ms"]))
    return [after - before for before, after in pairs if after > start and before < end]


def disturbance(args: argparse.Namespace, baton: Baton) -> None:
    def show(name: str, server: Server) -> None:
        baton.bench(server, CORES, input_len=32, output_len=4, num_prompts=1)
        calm = replay(baton, server, ())
        requests = replay(baton, server, ARRIVALS_MS)
        prompts = requests[STREAMS:]
        window = ARRIVALS_MS[0], max(prompt["chunks_ms"][0] for prompt in prompts)
        gaps = gaps_ms(calm, *window), gaps_ms(requests[:STREAMS], *window)
        p99 = [statistics.quantiles(each, n=100, method="inclusive")[98] for each in gaps]
        rates = [len(each) / sum(each) * STREAMS * 1000 for each in gaps]
        first = statistics.median(each["chunks_ms"][0] - each["sent_ms"] for each in prompts)
        print(
            f"| {name} | {p99[0]:,.0f} | {p99[1]:,.0f} | {p99[1] / p99[0]:.2f}"
            f" | {max(gaps[1]):,.0f} | {first / 1000:.1f} | {rates[0]:.0f} | {rates[1]:.0f} |"
        )

    print("| Server | p99 gap, ms: calm | disturbed | Ratio | Longest | First token, s", end="")
    print(" | Streams' tokens/s: calm | disturbed |")
    with baton.cluster(CORES, prefill=CORES[:1], decode=CORES[1:]) as (server, _):
        show("Baton, a core for each role", server)
    with baton.cluster(CORES, decode=CORES) as (server, _):
        show("Baton, colocated", server)
    with llama_cpp(args, STREAMS + len(ARRIVALS_MS), 2304) as server:
        show("llama.cpp", server)


def router(args: argparse.Namespace, baton: Baton) -> None:
    """The router has one core. A tiny model and the client share the other."""
    baton.model = str(ROOT / "tests/fixtures/llama")
    other = CORES[1:]
    print("| Stream interval | Tokens for each second of the router's CPU | Tokens/s offered |")
    delays: list[float] = []
    for interval in (1, 8):
        offered, capacity = [], []
        flag = f"--stream-interval={interval}"
        with baton.cluster(CORES[:1], flag, decode=other) as (front, _):
            for _ in range(args.rounds):
                before = front.cpu_seconds()
                flags = {"input_len": 4, "output_len": 256, "max_concurrency": 256}
                run = baton.bench(front, other, vocab_size=499, num_prompts=256, **flags)
                offered.append(run["output_throughput"])
                capacity.append(run["total_output_tokens"] / (front.cpu_seconds() - before))
                delays += first_token_delays_ms(front, 200)
        print(f"| {interval} | {spread(capacity)} | {spread(offered)} |")
    cuts = statistics.quantiles(delays, n=100)
    print(f"Added to the first token: median {cuts[49]:.2f} ms, 99th percentile {cuts[98]:.2f} ms")


def first_token_delays_ms(front: Server, count: int) -> Iterator[float]:
    """A one-token chat's time at the client, less its time inside the node."""
    messages = [{"role": "user", "content": "Name three rivers, and the seas that they reach."}]
    body = json.dumps({"messages": messages, "max_tokens": 1, "return_metrics": True}).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(front.url).port)) as connection:
        for _ in range(count):
            start = time.perf_counter()
            connection.sendall(head.encode() + body)
            reply = connection.recv(1 << 16)
            seconds = time.perf_counter() - start
            node = json.loads(reply.partition(b"\r\n\r\n")[2])["metrics"]["decode"]
            yield (seconds - (node["finish_time"] - node["receive_time"])) * 1000


def main() -> None:
    cases: dict[str, Callable[[argparse.Namespace, Baton], None]] = {
        case.__name__: case for case in (peers, disturbance, router)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--baton", default=str(ROOT / "out/baton"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-server", help="llama.cpp's server, compiled for this processor")
    parser.add_argument("--gguf", help="the same model in BF16, for llama.cpp")
    parser.add_argument("--llama-flags", default="--flash-attn on --cache-ram 0")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if len(CORES) < 2:
        raise SystemExit("this needs two cores")
    cases[args.case](args, Baton(args.baton, args.model))


if __name__ == "__main__":
    main()
