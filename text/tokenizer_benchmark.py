"""Compares the CPU time of Baton's tokenizer and Hugging Face's on one thread, and their ids.

    "$(./dev env fixtures)/bin/python" -B -m text.tokenizer_benchmark

The prose is Python's language reference and docstrings, the code its standard library, and the CJK
seeded words of Han characters. The tokenizer in SentencePiece's style is trained on all three.
"""

import ast
import functools
import os
import random
import subprocess
import sysconfig
import tempfile
import time
import timeit
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from tokenizers import Tokenizer

from text.testdata import sentencepiece_style

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = [100_000, 1_000_000]
RUNS = 3


def han_text() -> str:
    generator = random.Random(1)

    def by_zipf(items: list[str], count: int) -> list[str]:
        weights = [1 / rank for rank in range(1, len(items) + 1)]
        return generator.choices(items, weights, k=count)

    characters = by_zipf([chr(code) for code in range(0x4E00, 0x9FA0, 6)], 40_000)
    words = [characters[i] + characters[i + 1] for i in range(0, len(characters), 2)]
    return "".join(by_zipf(["，", "。", *words], 250_000))


def make_texts() -> dict[str, str]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    sources = [path.read_text(encoding="utf-8") for path in files]
    docstrings = [
        ast.get_docstring(node) or ""
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
    ]
    prose = "\n".join([*topics.values(), *docstrings])
    letters = "".join(filter(str.isalpha, prose))
    return {
        "prose": prose,
        "code": "".join(sources),
        "CJK": han_text(),
        "one word": letters * 2,
        "one letter": "a" * SIZES[-1],
    }


def compare(name: str, tokenizer: Any, texts: dict[str, str], folder: Path) -> None:
    tokenizer.save(str(folder / "tokenizer.json"))
    cases = [(kind, size, folder / f"{kind} {size}") for kind in texts for size in SIZES]
    for kind, size, path in cases:
        assert len(texts[kind].encode()) >= size, kind
        path.write_bytes(texts[kind].encode()[:size].decode(errors="ignore").encode())
    command = [
        "./dev",
        "bazel",
        "run",
        "--noshow_progress",
        "--show_result=0",
        "//text:tokenizer_benchmark",
    ]
    paths = [str(folder)] + [str(path) for _, _, path in cases]
    lines = subprocess.check_output([*command, "--", *paths], text=True).splitlines()
    for (kind, size, path), line in zip(cases, lines, strict=True):
        # Its fastest call, which keeps no offsets. Later runs also find its cache of words full.
        encode = functools.partial(tokenizer.encode_batch_fast, [path.read_bytes().decode()])
        theirs = min(timeit.repeat(encode, timer=time.process_time, number=1, repeat=RUNS))
        ids = encode()[0].ids
        ours, *result = line.split()
        checksum = functools.reduce(lambda total, id_: (total * 31 + id_) % 2**32, ids, 0)
        assert result == [str(len(ids)), str(checksum)], f"other ids for {name}, {kind}"
        times = f"{float(ours) * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / float(ours):.1f}"
        print(f"| {name} | {kind} | {size // 1000} KB | {len(ids)} | {times} |", flush=True)


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = make_texts()
    lines = [*texts["prose"].splitlines(), *texts["code"][: SIZES[-1]].splitlines()]
    trained = sentencepiece_style.train(lines + texts["CJK"].split("，"), 32_000, alphabet=2000)
    tokenizers = {
        "SmolLM2": Tokenizer.from_pretrained(REAL_MODEL),
        "SentencePiece style": sentencepiece_style.like_mistral(trained),
    }
    print("| Tokenizer | Text | Size | Tokens | Baton, ms | `tokenizers`, ms | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, tokenizer in tokenizers.items():
            compare(name, tokenizer, texts, Path(folder))


if __name__ == "__main__":
    main()
