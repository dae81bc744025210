"""Structured output: whatever is sampled under a grammar fits it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import jsonschema
import openai
import pytest
from cluster import MODEL, Cluster
from pydantic import BaseModel, Field
from replies import chat, chat_both_ways, closing_bias, tokenize, user
from schemas import MODELS, Nested, Times, response_format, validate


def sample(cluster: Cluster, model: type[BaseModel], n: int, **steering: Any) -> list[str]:
    """Requires `n` complete and valid outputs."""
    schema = model.model_json_schema()
    choices = chat(
        cluster,
        messages=user("Answer in JSON."),
        response_format=response_format(schema),
        n=n,
        seed=MODELS.index(model),
        temperature=1,
        **steering,
    )
    assert [choice.finish_reason for choice in choices] == ["stop"] * n
    for choice in choices:
        validate(choice.content, schema)
    return [choice.content for choice in choices]


@pytest.mark.parametrize("model", MODELS)
def test_samples_of_random_weights_fit_the_schema(tiny: Cluster, model: type[BaseModel]) -> None:
    assert len(set(sample(tiny, model, n=10, logit_bias=closing_bias(tiny)))) > 2


def test_samples_of_the_real_model_fit_the_schemas(real: Cluster) -> None:
    # Left alone, it rambles. A string of Patterns cannot end before it has an x, y or z.
    weights = {'"': 10, "]": 8, "}": 8, "x": 7}
    bias = {tokenize(real, prompt=text)[0]: weight for text, weight in weights.items()}
    steering = {"logit_bias": bias, "frequency_penalty": 0.5, "max_tokens": 1000}
    # At once, because a step for twenty streams costs little more than one for a single stream.
    with ThreadPoolExecutor(len(MODELS)) as pool:
        list(pool.map(lambda model: sample(real, model, n=1, **steering), MODELS))


def test_the_validator_checks_formats() -> None:
    good = {"day": "2024-02-29", "moment": "2024-02-29T10:00:00Z", "clock": "10:00:00Z"}
    validate(json.dumps(good), Times.model_json_schema())
    for key in good:
        with pytest.raises(jsonschema.ValidationError):
            validate(json.dumps(good | {key: "2023-02-29"}), Times.model_json_schema())


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=150)
    job: Literal["baker", "pilot", "nurse"]


def test_parse_gives_a_pydantic_object(real: Cluster) -> None:
    request = {
        "model": MODEL,
        "messages": user("Anna is a pilot. She is 34. Give her name, age and job as JSON."),
        "response_format": Person,
        "temperature": 0,
    }
    person = real.client.chat.completions.parse(**request).choices[0].message.parsed
    assert person == Person(name="Anna", age=34, job="pilot")
    with real.client.chat.completions.stream(**request) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == person


def test_parse_takes_the_clients_strict_form_of_a_nested_model(tiny: Cluster) -> None:
    request = {"model": MODEL, "messages": user("Hi"), "response_format": Nested, "seed": 1}
    reply = tiny.client.chat.completions.parse(n=3, logit_bias=closing_bias(tiny), **request)
    assert [type(choice.message.parsed) for choice in reply.choices] == [Nested] * 3
    with pytest.raises(openai.LengthFinishReasonError):
        tiny.client.chat.completions.parse(max_tokens=5, **request)


def test_json_object(tiny: Cluster) -> None:
    choices = chat_both_ways(
        tiny,
        messages=user("Hi"),
        response_format={"type": "json_object"},
        n=10,
        seed=1,
        logit_bias=closing_bias(tiny),
    )
    objects = [json.loads(choice.content) for choice in choices]
    assert all(isinstance(value, dict) for value in objects) and any(objects)


@pytest.mark.parametrize(
    ("kind", "value", "pattern"),
    [
        ("choice", ["yes", "no", "né"], "yes|no|né"),
        ("regex", r"[a-c]{3}-\d\d", r"[a-c]{3}-\d\d"),
        ("json", {"type": "boolean"}, r"\s*(true|false)\s*"),
    ],
)
def test_vllms_fields(tiny: Cluster, kind: str, value: Any, pattern: str) -> None:
    for extras in ({"structured_outputs": {kind: value}}, {f"guided_{kind}": value}):
        request: dict[str, Any] = {"n": 8, "seed": 1, "extra_body": extras}
        outputs = [choice.content for choice in chat(tiny, messages=user("Hi"), **request)]
        reply = tiny.client.completions.create(model=MODEL, prompt="Hi", **request)
        outputs += [choice.text for choice in reply.choices]
        assert all(re.fullmatch(pattern, text) for text in outputs), outputs
        assert len(set(outputs)) > 1


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"$ref": "#/$defs/Missing"}, "Missing"),
        ({"type": "text"}, "type"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused(
    tiny: Cluster, schema: dict[str, Any], cause: str
) -> None:
    with pytest.raises(openai.BadRequestError, match=cause) as caught:
        chat(tiny, messages=user("Hi"), response_format=response_format(schema), stream=True)
    assert caught.value.param.startswith("response_format")
