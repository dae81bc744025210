"""Usage: compare.py FOLDER. Judges the results that run.sh left there."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any


def responses(run: Path, task: str) -> list[Any]:
    """What the model answered to each of the task's requests."""
    [path] = run.glob(f"*/samples_baton_{task}_*.jsonl")
    samples = sorted(map(json.loads, path.read_text().splitlines()), key=lambda s: s["doc_id"])
    return [response for sample in samples for [response] in sample["resps"]]


def log_likelihoods(run: Path, task: str) -> list[float]:
    # A continuation's comes with whether it is the greedy one.
    return [float(r[0] if isinstance(r, list) else r) for r in responses(run, task)]


def check_lm_eval(work: Path) -> bool:
    """Baton computes in BF16, so the yardstick is how far transformers strays when it does too."""
    agrees = True
    for task in ("quiz", "passages"):
        exact = log_likelihoods(work / "float32", task)
        worst = {}
        for run in ("baton", "bfloat16"):
            pairs = zip(log_likelihoods(work / run, task), exact, strict=True)
            errors = [abs(value - wanted) for value, wanted in pairs]
            worst[run] = max(errors)
            print(
                f"{task}, {run}: {len(exact)} log-likelihoods around {statistics.mean(exact):.1f} "
                f"differ from float32's by {statistics.mean(errors):.3f}, at most {worst[run]:.3f}"
            )
        agrees &= worst["baton"] <= 2 * worst["bfloat16"]
    wanted = responses(work / "float32", "recall")
    for run in ("baton", "bfloat16"):
        same = sum(a == b for a, b in zip(responses(work / run, "recall"), wanted, strict=True))
        print(f"recall, {run}: {same} of {len(wanted)} greedy texts equal float32's")
    return agrees


def check_guidellm(path: Path) -> bool:
    [benchmark] = json.loads(path.read_text())["benchmarks"]
    totals = benchmark["metrics"]["request_totals"]
    lengths = {request["output_tokens"] for request in benchmark["requests"]["successful"]}
    print(f"{path.stem}: {totals}, with {lengths} output tokens")
    return bool(totals["successful"] == totals["total"] > 0 and lengths == {32})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    reports = [folder / f"guidellm-{route}.json" for route in ("completions", "chat")]
    if not all([check_lm_eval(folder), *map(check_guidellm, reports)]):
        sys.exit("FAILED")
