"""/v1/completions and the routes around it, through the official client."""

import json
import math
from collections import defaultdict
from typing import Any

import openai
import pytest
from cluster import FIXTURES, MODEL, Cluster, serve
from replies import detokenize, tokenize

PROMPT = "The river and the road"


def complete(cluster: Cluster, **request: Any) -> Any:
    defaults = {"model": MODEL, "prompt": PROMPT, "seed": 1, "max_tokens": 12}
    return cluster.client.completions.create(**defaults | request)


def texts(reply: Any) -> list[str]:
    assert [choice.index for choice in reply.choices] == list(range(len(reply.choices)))
    return [choice.text for choice in reply.choices]


def test_the_model_is_listed(tiny: Cluster) -> None:
    [model] = tiny.client.models.list()
    assert (model.id, model.object, model.max_model_len) == (MODEL, "model", 2048)
    assert model.root


def test_the_real_model_knows_a_fact(real: Cluster) -> None:
    reply = complete(real, prompt="The capital of France is", temperature=0, max_tokens=1)
    assert (reply.object, reply.model) == ("text_completion", MODEL)
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == (" Paris", "length")
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (5, 6)


def test_choices_differ_and_the_first_is_the_lone_reply(tiny: Cluster) -> None:
    alone = complete(tiny, extra_body={"ignore_eos": True})
    several = complete(tiny, n=3, extra_body={"ignore_eos": True})
    assert len(set(texts(several))) == 3
    assert texts(several)[0] == texts(alone)[0]
    assert several.usage.prompt_tokens == alone.usage.prompt_tokens
    assert several.usage.completion_tokens == 36


@pytest.mark.parametrize("as_ids", [False, True])
def test_a_batch_is_its_prompts_one_by_one(tiny: Cluster, as_ids: bool) -> None:
    prompts = [tokenize(tiny, prompt=text) if as_ids else text for text in (PROMPT, "A day")]
    singles = [complete(tiny, prompt=prompt, n=2) for prompt in prompts]
    batch = complete(tiny, prompt=prompts, n=2)
    assert texts(batch) == texts(singles[0]) + texts(singles[1])
    assert batch.usage.total_tokens == sum(single.usage.total_tokens for single in singles)


@pytest.mark.parametrize("echo", [False, True])
def test_a_stream_adds_up_to_the_whole_reply(tiny: Cluster, echo: bool) -> None:
    request = {"prompt": [PROMPT, "A day"], "n": 2, "logprobs": 2, "echo": echo}
    whole = complete(tiny, **request)
    *chunks, last = complete(tiny, stream=True, stream_options={"include_usage": True}, **request)
    assert last.choices == [] and last.usage.total_tokens == whole.usage.total_tokens
    assert len({chunk.id for chunk in chunks}) == 1

    parts = defaultdict(list)
    for chunk in chunks:
        for choice in chunk.choices:
            parts[choice.index].append(choice)
    for choice in whole.choices:
        *middle, end = streamed = parts[choice.index]
        assert "".join(part.text for part in streamed) == choice.text
        assert end.finish_reason == choice.finish_reason
        assert not any(part.finish_reason for part in middle)
        for key, values in choice.logprobs:
            assert [v for p in streamed if p.logprobs for v in getattr(p.logprobs, key)] == values


def test_echo_scores_a_prompt_as_it_was_scored_when_generated(tiny: Cluster) -> None:
    extras = {"return_token_ids": True, "ignore_eos": True}
    [made] = complete(tiny, max_tokens=40, logprobs=3, extra_body=extras).choices
    prompt = made.prompt_token_ids + made.token_ids
    # Both times the prefix cache holds the prompt, and must not stand in for its logprobs.
    for max_tokens in (0, 1):
        reply = complete(tiny, prompt=prompt, echo=True, logprobs=3, max_tokens=max_tokens)
        scores = reply.choices[0].logprobs
        assert reply.usage.completion_tokens == max_tokens
        assert len(scores.tokens) == len(scores.token_logprobs) == len(prompt) + max_tokens
        assert scores.token_logprobs[0] is None and scores.top_logprobs[0] is None
        generated = slice(len(made.prompt_token_ids), len(prompt))
        assert scores.token_logprobs[generated] == made.logprobs.token_logprobs
        assert scores.top_logprobs[generated] == made.logprobs.top_logprobs


def test_echo_gives_the_prompt_and_each_tokens_place(real: Cluster) -> None:
    prompt = "The capital of France is"
    [choice] = complete(real, prompt=prompt, temperature=0, max_tokens=1, echo=True).choices
    assert (choice.text, choice.logprobs) == (prompt + " Paris", None)
    [choice] = complete(real, prompt=choice.text, max_tokens=0, echo=True, logprobs=1).choices
    scores = choice.logprobs
    assert scores.tokens == ["The", " capital", " of", " France", " is", " Paris"]
    assert scores.text_offset == [0, 3, 11, 14, 21, 24]
    # How lm-eval decides that a continuation is the greedy one.
    assert scores.top_logprobs[-1] == {" Paris": scores.token_logprobs[-1]}


def test_a_sentencepiece_reply_keeps_its_first_space() -> None:
    with serve(FIXTURES / "mistral") as cluster:
        word = tokenize(cluster, prompt="and the")[-1]
        for echo in (False, True):
            reply = complete(cluster, logit_bias={word: 100}, max_tokens=2, echo=echo)
            assert texts(reply) == [PROMPT * echo + " the the"]


def test_a_greedy_token_is_the_likeliest_alternative(tiny: Cluster) -> None:
    scores = complete(tiny, temperature=0, logprobs=5).choices[0].logprobs
    for chosen, top in zip(scores.token_logprobs, scores.top_logprobs, strict=True):
        assert len(top) == 5 and chosen == max(top.values())
        assert 0 < sum(map(math.exp, top.values())) < 1


def test_a_repeated_prompt_reports_its_cached_tokens(tiny: Cluster) -> None:
    def cached(salt: str) -> int:
        reply = complete(tiny, prompt=list(range(100, 170)), extra_body={"cache_salt": salt})
        return int(reply.usage.prompt_tokens_details.cached_tokens)

    assert [cached("a"), cached("a"), cached("b")] == [0, 64, 0]


def test_ways_to_stop(tiny: Cluster) -> None:
    [a] = tokenize(tiny, prompt="a")
    end = json.loads((FIXTURES / "llama/config.json").read_text())["eos_token_id"]

    def outcome(bias: dict[int, int], stop: str | None = None, **extras: Any) -> tuple[Any, ...]:
        reply = complete(tiny, logit_bias=bias, stop=stop, extra_body=extras)
        return reply.choices[0].text, reply.choices[0].finish_reason, reply.usage.completion_tokens

    assert outcome({a: 100}) == ("a" * 12, "length", 12)
    assert outcome({a: 100}, stop="aaa") == ("", "stop", 3)
    assert outcome({a: 100}, stop="aaa", include_stop_str_in_output=True) == ("aaa", "stop", 3)
    assert outcome({a: 100}, stop_token_ids=[a])[1:] == ("stop", 1)
    assert outcome({end: 100}) == ("", "stop", 1)
    assert outcome({end: 100, a: 50}, min_tokens=4) == ("aaaa", "stop", 5)
    assert outcome({end: 100}, ignore_eos=True) == ("", "length", 12)
    assert outcome({end: 100}, ignore_eos=True, skip_special_tokens=False)[0] == "<|im_end|>" * 12


def test_tokenize_and_detokenize_are_inverses(real: Cluster) -> None:
    text = "Größe: 大 😀\n\tend"
    reply = real.http.post("/tokenize", json={"model": MODEL, "prompt": text}).json()
    assert reply["count"] == len(reply["tokens"]) and reply["max_model_len"] == 8192
    assert detokenize(real, reply["tokens"]) == text
    assert real.http.get("/tokenizer_info").json()["eos_token"] == "<|im_end|>"
    assert real.http.get("/version").json()["version"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", "hot"),
        ("top_p", 0),
        ("n", 0),
        ("n", 10**6),
        ("max_tokens", 10**6),
        ("logprobs", 21),
        ("logit_bias", {"499": 1}),
        ("prompt", [499]),
        ("prompt", []),
        ("suffix", "the end"),
        ("best_of", 4),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_field_is_named(tiny: Cluster, name: str, value: Any, stream: bool) -> None:
    with pytest.raises(openai.BadRequestError) as caught:
        complete(tiny, stream=stream, **{name: value})
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", name)
    assert name in caught.value.body["message"]


def test_another_model_is_not_found(tiny: Cluster) -> None:
    with pytest.raises(openai.NotFoundError) as caught:
        complete(tiny, model="other-model")
    assert (caught.value.param, caught.value.code) == ("model", "model_not_found")
