"""What each rank of a CPU node holds. docs/parallelism.md gives the method."""

import argparse
import contextlib
import json
import shutil
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from servers import OPENER, Baton, Server

ROOT = Path(__file__).resolve().parents[2]
# The shape of Llama-3.2-1B, whose weights dwarf all else.
LARGE_WEIGHTS = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "head_dim": 64,
    "tie_word_embeddings": True,
}
# 64 KiB of KV for each token, and little else.
LARGE_KV = {
    "vocab_size": 512,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 8,
    "head_dim": 128,
}
COMMON = {
    "model_type": "llama",
    "num_hidden_layers": 16,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
TOKENS_PER_RANK = 1024


@contextlib.contextmanager
def node(program: str, config: dict[str, object], *flags: str) -> Iterator[tuple[Server, Server]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        shutil.copy(ROOT / "tests/fixtures/llama/tokenizer.json", folder)  # For the router.
        flags += ("--load-format=dummy", "--max-num-seqs=1", "--max-num-batched-tokens=64")
        with Baton(program, folder).cluster([0], *flags, decode=[0, 1]) as servers:
            yield servers


def private_mib(server: Server) -> list[float]:
    """Of each rank, without the program's own pages and the ranks' mailboxes."""
    tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
    children = [pid for task in tasks for pid in (task / "children").read_text().split()]
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in [server.process.pid, *children])
    return [int(status.split("RssAnon:")[1].split()[0]) / 1024 for status in statuses]


def complete(router: Server, tokens: int) -> None:
    body = json.dumps({"prompt": [i % 256 for i in range(tokens)], "max_tokens": 1}).encode()
    request = urllib.request.Request(router.url + "/v1/completions", body)
    request.add_header("Content-Type", "application/json")
    OPENER.open(request, timeout=600).close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baton", default=str(ROOT / "out/baton"))
    program = parser.parse_args().baton
    for ranks in (1, 2, 4):
        flags = (f"--tensor-parallel-size={ranks}", "--num-kv-blocks=4")
        with node(program, {**COMMON, **LARGE_WEIGHTS}, *flags) as (_, decode):
            print(f"T={ranks}: MiB after loading", [round(mib) for mib in private_mib(decode)])
    for ranks in (1, 2, 4):
        flags = (f"--context-parallel-size={ranks}", f"--block-size={16 * ranks}")
        blocks = f"--num-kv-blocks={TOKENS_PER_RANK // 16}"
        with node(program, {**COMMON, **LARGE_KV}, *flags, blocks) as (router, decode):
            before = private_mib(decode)
            complete(router, TOKENS_PER_RANK * ranks - 1)
            growth = [round(b - a) for a, b in zip(before, private_mib(decode), strict=True)]
            print(f"C={ranks}: MiB more after {TOKENS_PER_RANK * ranks} tokens", growth)


if __name__ == "__main__":
    main()
