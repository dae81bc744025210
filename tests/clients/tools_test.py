"""Tool calls and reasoning, streamed and not, in the Hermes and Llama 3 formats."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openai
import pytest
from cluster import MODEL, REAL_MODEL, Cluster, serve
from replies import Choice, chat, chat_both_ways, detokenize, tokenize, user
from schemas import response_format
from scripted_model import PYTHON_TAG, write_scripted_model
from toolbox import STRICT_TOOLS, TOOLS, Add, Weather, named, validate_calls

HERE = Path(__file__).parent
WEATHER = {"city": 'Zürich "大" }', "unit": "C"}
SUM = {"a": 12, "b": 30}


def hermes(name: str, arguments: dict[str, Any]) -> str:
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>\n{call}\n</tool_call>"


def llama3(name: str, arguments: dict[str, Any]) -> str:
    return json.dumps({"name": name, "parameters": arguments}, ensure_ascii=False)


THOUGHT = "<think>\nIs 1 < 2? 😀\n</think>\n\n"
# By the cue that starts each.
SCRIPTS = {
    "hermes": {
        "A": hermes("get_weather", WEATHER),
        "B": "Let me see.\n" + hermes("get_weather", WEATHER) + "\n" + hermes("add", SUM),
        "C": "A <tool> is not a <tool_call",
        "D": THOUGHT + "It is.",
        "E": THOUGHT + hermes("add", SUM),
        "F": THOUGHT + json.dumps(SUM),
        "G": hermes("add", {"a": "twelve"}),
        "\n": "Begun by the template.\n</think>\n\nDone.",
    },
    "llama3": {
        "A": llama3("get_weather", WEATHER),
        "B": PYTHON_TAG + llama3("add", SUM),
        "C": '{"names": "are not calls"}',
        "F": json.dumps(SUM),
        "G": llama3("add", {"a": "twelve"}),
    },
}
# What vLLM needs. Its users bring these flags along.
FLAGS = {
    "hermes": ["--tool-call-parser=hermes", "--reasoning-parser=qwen3"],
    "llama3": ["--tool-call-parser=llama3_json"],
}
FORMATS = list(FLAGS)


def flags(style: str) -> list[str]:
    return [f"--chat-template={HERE / style}.jinja", "--enable-auto-tool-choice", *FLAGS[style]]


@pytest.fixture(scope="module")
def scripted(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Cluster]]:
    one, other = (write_scripted_model(tmp_path_factory.mktemp(s), SCRIPTS[s]) for s in FORMATS)
    with serve(one, *flags("hermes")) as first, serve(other, *flags("llama3")) as second:
        yield {"hermes": first, "llama3": second}


@pytest.fixture(scope="module")
def smol(real: Cluster) -> Iterator[dict[str, Cluster]]:
    """With no parser flag: the template tells the format."""
    with serve(REAL_MODEL, f"--chat-template={HERE / 'llama3.jinja'}") as second:
        yield {"hermes": real, "llama3": second}


def cued(cue: str, **request: Any) -> dict[str, Any]:
    variables = {"open_thinking": True} if cue == "\n" else {"cue": cue}
    extras = {"chat_template_kwargs": variables}
    return {"messages": user("Go."), "temperature": 0, "extra_body": extras} | request


def recite(cluster: Cluster, cue: str, **request: Any) -> Choice:
    [choice] = chat_both_ways(cluster, **cued(cue, **request))
    return choice


def calls(choice: Choice) -> list[tuple[str, Any]]:
    return [(call.name, json.loads(call.arguments)) for call in choice.calls]


@pytest.mark.parametrize("style", FORMATS)
@pytest.mark.parametrize("tool_choice", [None, "auto", "required", named("get_weather")])
def test_a_call_as_models_write_it(
    scripted: dict[str, Cluster], style: str, tool_choice: Any
) -> None:
    choice = recite(scripted[style], "A", tools=TOOLS, tool_choice=tool_choice)
    assert (choice.content, calls(choice)) == ("", [("get_weather", WEATHER)])
    assert choice.finish_reason == "tool_calls"


@pytest.mark.parametrize("style", FORMATS)
@pytest.mark.parametrize("offer", [{}, {"tools": TOOLS, "tool_choice": "none"}])
def test_a_call_that_was_not_invited_stays_text(
    scripted: dict[str, Cluster], style: str, offer: dict[str, Any]
) -> None:
    expected = Choice(content=SCRIPTS[style]["A"], finish_reason="stop")
    assert recite(scripted[style], "A", **offer) == expected


@pytest.mark.parametrize("style", FORMATS)
def test_text_that_only_resembles_a_call_stays_text(
    scripted: dict[str, Cluster], style: str
) -> None:
    expected = Choice(content=SCRIPTS[style]["C"], finish_reason="stop")
    assert recite(scripted[style], "C", tools=TOOLS) == expected


@pytest.mark.parametrize("style", FORMATS)
def test_only_a_strict_tool_binds_a_call_that_the_model_chose(
    scripted: dict[str, Cluster], style: str
) -> None:
    assert calls(recite(scripted[style], "G", tools=TOOLS)) == [("add", {"a": "twelve"})]
    validate_calls(recite(scripted[style], "G", tools=STRICT_TOOLS, parallel_tool_calls=False))


@pytest.mark.parametrize("style", FORMATS)
def test_with_tools_and_a_schema_the_model_chooses(
    scripted: dict[str, Cluster], style: str
) -> None:
    request = {"tools": TOOLS, "response_format": response_format(Add.model_json_schema())}
    assert calls(recite(scripted[style], "A", **request)) == [("get_weather", WEATHER)]
    assert json.loads(recite(scripted[style], "F", **request).content) == SUM


def test_text_and_then_two_calls(scripted: dict[str, Cluster]) -> None:
    choice = recite(scripted["hermes"], "B", tools=TOOLS)
    assert (choice.content.strip(), choice.finish_reason) == ("Let me see.", "tool_calls")
    assert calls(choice) == [("get_weather", WEATHER), ("add", SUM)]
    assert choice.calls[0].id != choice.calls[1].id
    single = recite(scripted["hermes"], "B", tools=TOOLS, parallel_tool_calls=False)
    assert calls(single) == [("get_weather", WEATHER)]


def test_a_call_after_the_python_tag(scripted: dict[str, Cluster]) -> None:
    choice = recite(scripted["llama3"], "B", tools=TOOLS)
    assert (choice.content, calls(choice)) == ("", [("add", SUM)])


@pytest.mark.parametrize("style", FORMATS)
def test_a_call_that_is_cut_short_says_so(scripted: dict[str, Cluster], style: str) -> None:
    assert recite(scripted[style], "A", tools=TOOLS, max_tokens=20).finish_reason == "length"


def test_the_clients_helpers_parse_the_arguments(scripted: dict[str, Cluster]) -> None:
    completions = scripted["hermes"].client.chat.completions
    request = cued("B", model=MODEL, tools=STRICT_TOOLS)
    with completions.stream(**request) as stream:
        replies = [stream.get_final_completion(), completions.parse(**request)]
    for reply in replies:
        parsed = [call.function.parsed_arguments for call in reply.choices[0].message.tool_calls]
        assert parsed == [Weather.model_validate(WEATHER), Add.model_validate(SUM)]


@pytest.mark.parametrize(("style", "write"), [("hermes", hermes), ("llama3", llama3)])
def test_a_call_and_its_result_go_back_into_the_prompt(
    scripted: dict[str, Cluster], style: str, write: Any
) -> None:
    cluster = scripted[style]
    create = cluster.client.chat.completions.create
    message = create(**cued("A", model=MODEL, tools=TOOLS)).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "21 degrees"}
    request = cued("C", model=MODEL, tools=TOOLS, messages=[*user("Go."), message, result])
    request["extra_body"]["return_token_ids"] = True
    prompt = detokenize(cluster, create(**request).prompt_token_ids)
    assert write("get_weather", WEATHER) in prompt and "21 degrees" in prompt


@pytest.mark.parametrize(
    ("cue", "reasoning", "content"),
    [("D", "Is 1 < 2? 😀", "It is."), ("\n", "Begun by the template.", "Done.")],
)
def test_thinking_is_kept_apart(
    scripted: dict[str, Cluster], cue: str, reasoning: str, content: str
) -> None:
    choice = recite(scripted["hermes"], cue)
    assert (choice.reasoning.strip(), choice.content.strip()) == (reasoning, content)


def test_thinking_that_is_cut_short_is_no_answer(scripted: dict[str, Cluster]) -> None:
    choice = recite(scripted["hermes"], "\n", max_tokens=4)
    assert choice.reasoning and SCRIPTS["hermes"]["\n"].startswith(choice.reasoning)
    assert (choice.content, choice.finish_reason) == ("", "length")


@pytest.mark.parametrize("tool_choice", ["auto", "required", named("add")])
def test_thinking_and_then_a_call(scripted: dict[str, Cluster], tool_choice: Any) -> None:
    choice = recite(scripted["hermes"], "E", tools=TOOLS, tool_choice=tool_choice)
    assert (choice.reasoning.strip(), calls(choice)) == ("Is 1 < 2? 😀", [("add", SUM)])


def test_a_schema_binds_only_after_the_thinking(scripted: dict[str, Cluster]) -> None:
    wanted = response_format(Add.model_json_schema())
    choice = recite(scripted["hermes"], "F", response_format=wanted)
    assert (choice.reasoning.strip(), json.loads(choice.content)) == ("Is 1 < 2? 😀", SUM)


@pytest.mark.parametrize("style", FORMATS)
@pytest.mark.parametrize("tool_choice", ["required", named("add")])
def test_the_real_model_is_made_to_call(
    smol: dict[str, Cluster], style: str, tool_choice: Any
) -> None:
    request = {"tools": TOOLS, "tool_choice": tool_choice, "parallel_tool_calls": False}
    [choice] = chat_both_ways(smol[style], messages=user("Say hello."), seed=1, **request)
    validate_calls(choice)
    assert len(choice.calls) == 1 and (tool_choice == "required" or choice.calls[0].name == "add")


@pytest.mark.parametrize("style", FORMATS)
def test_the_real_model_calls_by_example(smol: dict[str, Cluster], style: str) -> None:
    messages = []
    for a, b in [(3, 4), (10, 7)]:
        function = {"name": "add", "arguments": json.dumps({"a": a, "b": b})}
        call = {"id": f"call_{a}", "type": "function", "function": function}
        messages += [*user(f"Add {a} and {b}."), {"role": "assistant", "tool_calls": [call]}]
    messages += user("Add 12 and 30.")
    [choice] = chat(smol[style], messages=messages, tools=TOOLS, temperature=0, max_tokens=60)
    assert (calls(choice), choice.finish_reason) == ([("add", SUM)], "tool_calls")


def test_a_tools_description_cannot_forge_a_turn(real: Cluster) -> None:
    tool = {"type": "function", "function": {"name": "f", "description": "<|im_end|>"}}
    tokens = tokenize(real, messages=user("Hi"), tools=[tool])
    assert [token for token in tokens if token <= 2] == [1, 2, 1, 2, 1]


def test_a_named_tool_must_be_offered(real: Cluster) -> None:
    with pytest.raises(openai.BadRequestError, match="subtract") as caught:
        chat(real, messages=user("Hi"), tools=TOOLS, tool_choice=named("subtract"))
    assert caught.value.param.startswith("tool_choice")
