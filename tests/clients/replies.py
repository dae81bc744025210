"""A reply's choices in one form, whether they came whole or as a stream."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cluster import MODEL, Cluster


@dataclass
class Call:
    id: str = field(compare=False)
    name: str
    arguments: str


@dataclass
class Choice:
    content: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    finish_reason: str | None = None

    def add(self, choice: Any, message: Any) -> None:
        """Takes a choice with its whole message, or with a delta."""
        assert self.finish_reason is None, "the choice went on after its end"
        self.finish_reason = choice.finish_reason
        self.content += message.content or ""
        reasoning = getattr(message, "reasoning", None)
        assert reasoning == getattr(message, "reasoning_content", None)
        self.reasoning += reasoning or ""
        for call in message.tool_calls or []:
            index = getattr(call, "index", len(self.calls))
            if index == len(self.calls):
                assert call.id and call.type == "function" and call.function.name
                self.calls.append(Call(call.id, call.function.name, ""))
            else:
                # Clients join every string of a delta, so these would be doubled.
                assert not call.id and not call.function.name
            self.calls[index].arguments += call.function.arguments or ""
        self.token_ids += getattr(choice, "token_ids", None) or []
        if choice.logprobs:
            self.logprobs += [token.logprob for token in choice.logprobs.content]


def user(content: str) -> list[dict[str, Any]]:
    """A conversation of one message."""
    return [{"role": "user", "content": content}]


def join(chunks: Iterable[Any]) -> list[Choice]:
    """The choices of a chat stream, by index."""
    choices: dict[int, Choice] = defaultdict(Choice)
    for chunk in chunks:
        for choice in chunk.choices:
            assert choice.delta.role == (None if choice.index in choices else "assistant")
            choices[choice.index].add(choice, choice.delta)
    assert sorted(choices) == list(range(len(choices)))
    assert all(choice.finish_reason for choice in choices.values())
    return [choices[index] for index in sorted(choices)]


def chat(cluster: Cluster, stream: bool = False, **request: Any) -> list[Choice]:
    """Sends a chat request through the official client."""
    reply = cluster.client.chat.completions.create(model=MODEL, stream=stream, **request)
    if stream:
        return join(reply)
    choices = [Choice() for _ in reply.choices]
    for index, choice in enumerate(reply.choices):
        assert choice.index == index and choice.message.role == "assistant"
        choices[index].add(choice, choice.message)
    return choices


def chat_both_ways(cluster: Cluster, **request: Any) -> list[Choice]:
    """Sends a request streamed and not, and requires the same choices."""
    whole = chat(cluster, **request)
    assert chat(cluster, stream=True, **request) == whole
    return whole


def tokenize(cluster: Cluster, **request: Any) -> list[int]:
    reply = cluster.http.post("/tokenize", json=request)
    assert reply.status_code == 200, reply.text
    tokens: list[int] = reply.json()["tokens"]
    return tokens


def detokenize(cluster: Cluster, tokens: list[int]) -> str:
    reply = cluster.http.post("/detokenize", json={"tokens": tokens})
    assert reply.status_code == 200, reply.text
    return str(reply.json()["prompt"])


def closing_bias(cluster: Cluster) -> dict[int, float]:
    """A logit_bias that makes a model with no sense end its strings, arrays and objects soon."""
    weights = {'"': 3, "]": 0.9, "}": 0.9, ",": 0.6}
    return {tokenize(cluster, prompt=text)[0]: weight for text, weight in weights.items()}
