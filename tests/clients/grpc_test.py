"""The gRPC API, through a client generated from the public protos and through grpcurl."""

import importlib
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import grpc
import pytest
from cluster import MODEL, PATIENCE_SECONDS, Cluster
from google.protobuf import json_format
from replies import Call, Choice, chat, closing_bias, tokenize, user
from schemas import Nested, response_format
from toolbox import Add, validate_calls


@pytest.fixture
def call(generated: None) -> Iterator[Any]:
    """call(cluster, method, **fields) makes one call of the Inference service."""
    messages = importlib.import_module("baton.v1.inference_pb2")
    services = importlib.import_module("baton.v1.inference_pb2_grpc")
    channels = []

    def invoke(cluster: Cluster, method: str, **fields: Any) -> Any:
        options = [("grpc.enable_http_proxy", 0)]
        channels.append(grpc.insecure_channel(cluster.router.grpc_address, options))
        request = getattr(messages, f"{method}Request")(**fields)
        stub = services.InferenceStub(channels[-1])
        return getattr(stub, method)(request, timeout=PATIENCE_SECONDS)

    yield invoke
    for channel in channels:
        channel.close()


def join(responses: Any) -> list[Choice]:
    """Generate's choices, in the form that chat() gives for HTTP."""
    choices: dict[int, Choice] = defaultdict(Choice)
    for response in responses:
        choice = choices[response.index]
        assert choice.finish_reason is None, "the choice went on after its end"
        choice.content += response.text
        choice.token_ids += response.token_ids
        for delta in response.tool_calls:
            if delta.index == len(choice.calls):
                choice.calls.append(Call(delta.call.id, delta.call.name, ""))
            choice.calls[delta.index].arguments += delta.call.arguments
        if reason := json_format.MessageToDict(response).get("finishReason"):
            choice.finish_reason = reason.removeprefix("FINISH_REASON_").lower()
    return [choices[index] for index in range(len(choices))]


def over_http(cluster: Cluster, **request: Any) -> list[Choice]:
    return chat(cluster, messages=user("Hi"), extra_body={"return_token_ids": True}, **request)


def test_choices_under_a_schema_equal_those_over_http(tiny: Cluster, call: Any) -> None:
    schema = Nested.model_json_schema()
    sampling = {"seed": 2, "n": 3, "logit_bias": closing_bias(tiny)}
    responses = call(
        tiny,
        "Generate",
        chat={"messages": user("Hi")},
        sampling=sampling,
        structured_output={"json_schema": json.dumps(schema)},
    )
    assert join(responses) == over_http(tiny, response_format=response_format(schema), **sampling)


def test_a_tool_call_equals_that_over_http(real: Cluster, call: Any) -> None:
    function = {"name": "add", "description": "Adds.", "parameters": Add.model_json_schema()}
    tool = function | {"parameters": json.dumps(function["parameters"])}
    options = {"tool_mode": "TOOL_MODE_REQUIRED", "parallel_tool_calls": False}
    conversation = {"messages": user("Hi"), "tools": [tool]} | options
    [choice] = join(call(real, "Generate", chat=conversation, sampling={"seed": 2}))
    validate_calls(choice)
    tools = [{"type": "function", "function": function}]
    options = {"tool_choice": "required", "parallel_tool_calls": False}
    assert [choice] == over_http(real, tools=tools, seed=2, **options)


def test_a_batch_is_echoed_with_the_scores_that_http_gives(tiny: Cluster, call: Any) -> None:
    prompts = ["The river and the road", "A day"]
    batch = {"prompts": [{"text": prompt} for prompt in prompts]}
    sampling = {"max_tokens": 0, "logprobs": 0}
    responses = list(call(tiny, "Generate", batch=batch, echo=True, sampling=sampling))
    reply = tiny.client.completions.create(model=MODEL, prompt=prompts, echo=True, **sampling)
    for index, prompt in enumerate(prompts):
        echoes = [response.echo for response in responses if response.index == index]
        assert "".join(echo.text for echo in echoes) == prompt
        scores = [token.chosen.logprob for echo in echoes for token in echo.logprobs]
        # HTTP prints just enough digits for a 32-bit float.
        assert scores[1:] == pytest.approx(reply.choices[index].logprobs.token_logprobs[1:], 1e-7)
    assert responses[-1].usage.prompt_tokens == reply.usage.prompt_tokens


def test_the_unary_methods(tiny: Cluster, call: Any) -> None:
    info = call(tiny, "GetModelInfo")
    assert (info.model, info.vocab_size, info.has_chat_template) == (MODEL, 499, True)
    tokens = list(call(tiny, "Tokenize", prompt="Größe 大").token_ids)
    assert tokens == tokenize(tiny, prompt="Größe 大")
    assert call(tiny, "Detokenize", token_ids=tokens).text == "Größe 大"


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"model": "other-model"}, "NOT_FOUND", "model"),
        ({"sampling": {"top_p": 2}}, "INVALID_ARGUMENT", "top_p"),
        ({"structured_output": {"json_schema": "{"}}, "INVALID_ARGUMENT", "JSON"),
    ],
)
def test_errors_are_status_codes(
    tiny: Cluster, call: Any, fields: dict[str, Any], code: str, cause: str
) -> None:
    with pytest.raises(grpc.RpcError) as caught:
        list(call(tiny, "Generate", prompt="Hi", **fields))
    assert caught.value.code().name == code and cause in caught.value.details()


def grpcurl(cluster: Cluster, target: str, *flags: str) -> str:
    command = ["grpcurl", "-plaintext", *flags, cluster.router.grpc_address, target]
    return subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS)


def test_grpcurl_finds_the_services_by_reflection(tiny: Cluster) -> None:
    assert {"baton.v1.Inference", "baton.v1.Cluster"} <= set(grpcurl(tiny, "list").split())
    assert json.loads(grpcurl(tiny, "grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    nodes = json.loads(grpcurl(tiny, "baton.v1.Cluster/GetStatus"))["nodes"]
    assert [node["role"] for node in nodes] == ["NODE_ROLE_PREFILL", "NODE_ROLE_DECODE"]


@pytest.mark.parametrize(
    "protos", [[], ["-protoset", "proto/released.binpb"]], ids=["reflection", "released_protos"]
)
def test_grpcurl_generates_what_http_does(tiny: Cluster, protos: list[str]) -> None:
    sampling = {"seed": 4, "max_tokens": 16}
    request = json.dumps({"chat": {"messages": user("Hi")}, "sampling": sampling})
    output = grpcurl(tiny, "baton.v1.Inference/Generate", *protos, "-d", request)
    responses = json.loads("[" + output.replace("}\n{", "},{") + "]")
    [choice] = over_http(tiny, **sampling)
    assert "".join(response.get("text", "") for response in responses) == choice.content
    # Reflection gives grpcurl no JSON names, so it prints the fields' own.
    count = "completionTokens" if protos else "completion_tokens"
    assert responses[-1]["usage"][count] == len(choice.token_ids)
