"""Structured output, tool calls and several choices equal REF on every route, bit for bit."""

import itertools
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from cluster import FIXTURES, MODEL, REFERENCE, WITH_TOOLS, Cluster, serve
from pydantic import BaseModel, Field
from replies import Choice, chat, join, user
from schemas import Cat, Dog, response_format, validate
from toolbox import named

# Trained, so that its drafters' guesses often stand.
TARGET = (FIXTURES / "mimo", *WITH_TOOLS)


class Shelter(BaseModel):
    """Long enough to be interrupted, and bounded, so that any model finishes it."""

    motto: str = Field(min_length=40, max_length=80)
    pets: list[Cat | Dog] = Field(min_length=15, max_length=18)


SCHEMA = Shelter.model_json_schema()
TOOL = {"type": "function", "function": {"name": "house", "parameters": SCHEMA}}
COMMON = {"messages": user("Go on."), "seed": 5, "temperature": 0.8, "logprobs": True, "n": 2}
CALL = {"tools": [TOOL], "parallel_tool_calls": False}
REQUESTS: dict[str, dict[str, Any]] = {
    "schema": {"response_format": response_format(SCHEMA)},
    "required": CALL | {"tool_choice": "required"},
    "named": CALL | {"tool_choice": named("house"), "n": 1},
    "choices": {"n": 3, "max_tokens": 400, "presence_penalty": 0.5},
}
DRAFTERS: list[dict[str, Any]] = [
    {"method": "ngram"},
    {"method": "mtp", "num_speculative_tokens": 3},
    {"method": "eagle3", "model": str(FIXTURES / "eagle3")},
    {"method": "draft_model", "model": str(FIXTURES / "draft")},
]


def request(name: str) -> dict[str, Any]:
    extras = {"return_token_ids": True, "ignore_eos": name == "choices"}
    return COMMON | REQUESTS[name] | {"extra_body": extras}


def speculating(drafter: dict[str, Any]) -> str:
    return "--speculative-config=" + json.dumps(drafter | {"adaptive": False})


@pytest.fixture(scope="module")
def reference() -> dict[str, list[Choice]]:
    with serve(*TARGET, *REFERENCE) as cluster:
        return {name: chat(cluster, **request(name)) for name in REQUESTS}


def all_at_once(cluster: Cluster) -> dict[str, list[Choice]]:
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        replies = pool.map(lambda name: chat(cluster, **request(name)), REQUESTS)
        return dict(zip(REQUESTS, replies, strict=True))


def test_the_reference_is_valid(reference: dict[str, list[Choice]]) -> None:
    for choice in reference["schema"]:
        validate(choice.content, SCHEMA)
    for choice in reference["required"] + reference["named"]:
        [call] = choice.calls
        validate(call.arguments, SCHEMA)
    for choices in reference.values():
        assert len({tuple(choice.token_ids) for choice in choices}) == len(choices)
        assert all(len(choice.logprobs) == len(choice.token_ids) > 200 for choice in choices)


def test_through_the_handoff(reference: dict[str, list[Choice]]) -> None:
    with serve(*TARGET) as cluster:
        assert all_at_once(cluster) == reference
        assert cluster.metric("decode-0", "baton_kv_transfer_bytes_total") > 0
        assert cluster.metric("decode-0", "baton_prefill_fallbacks_total") == 0


@pytest.mark.parametrize("drafter", DRAFTERS, ids=lambda drafter: drafter["method"])
def test_under_speculation(reference: dict[str, list[Choice]], drafter: dict[str, Any]) -> None:
    with serve(*TARGET, speculating(drafter)) as cluster:
        assert chat(cluster, **request("schema")) == reference["schema"]
        # So far, every draft was checked under a grammar.
        drafted = cluster.metric("decode-0", "baton_speculative_draft_tokens_total")
        assert 0 < cluster.metric("decode-0", "baton_speculative_accepted_tokens_total") < drafted
        assert all_at_once(cluster) == reference


def interrupted(cluster: Cluster, name: str) -> Iterator[Any]:
    """The chunks of a stream whose decode node is killed after the twentieth."""
    create = cluster.client.chat.completions.create
    stream = iter(create(model=MODEL, stream=True, **request(name)))
    yield from itertools.islice(stream, 20)
    cluster.kill("decode-0")
    yield from stream


@pytest.mark.parametrize("name", REQUESTS)
def test_when_the_decode_node_is_killed(reference: dict[str, list[Choice]], name: str) -> None:
    # On a busy machine the node can finish before the client has read that far.
    for _ in range(10):
        with serve(*TARGET, speculating(DRAFTERS[0])) as cluster:
            assert join(interrupted(cluster, name)) == reference[name]
            if cluster.metric("router", "baton_migrations_total") > 0:
                return
    pytest.fail("the node always finished before it was killed")
