"""Varied requests to a release, which leave a trace in every series that is worth a panel."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from control_plane import Json
from release import RunningRelease

CLIENTS = 4
PAUSE_SECONDS = 0.2


def _ask(client: httpx.Client, number: int) -> Json:
    # The start is cached, and the rest has to be handed over.
    text = "The baton passes from runner to runner. " * 4 + f"Lap {number} of the race. " * 6
    # One token again and again, which lookup drafts rightly, or random ones.
    bias = {"logit_bias": {"65": 100}} if number % 3 else {}
    route, prompt = (
        ("/v1/completions", {"prompt": text}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": text}]}),
    )[number % 2]
    response = client.post(route, json={"max_tokens": 32, "ignore_eos": True, **bias, **prompt})
    assert response.status_code == 200, response.text
    return dict(response.json()["usage"])


@contextmanager
def traffic(release: RunningRelease) -> Iterator[list[Json]]:
    """Lasts as long as the block, and gives each reply's usage. No request may fail."""
    usages: list[Json] = []
    numbers = itertools.count()
    stop = threading.Event()
    with release.client() as client, ThreadPoolExecutor() as pool:

        def keep_asking() -> None:
            while not stop.wait(PAUSE_SECONDS):
                usages.append(_ask(client, next(numbers)))

        clients = [pool.submit(keep_asking) for _ in range(CLIENTS)]
        try:
            yield usages
        finally:
            stop.set()
            for each in clients:
                each.result()
