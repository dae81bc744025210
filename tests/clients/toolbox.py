"""The tools that the tests offer."""

from typing import Any, Literal

import openai
from pydantic import BaseModel, Field
from replies import Choice
from schemas import validate


class Weather(BaseModel):
    city: str = Field(max_length=16)
    unit: Literal["C", "F"]


class Add(BaseModel):
    a: int = Field(ge=0, le=999)
    b: int = Field(ge=0, le=999)


ARGUMENTS: dict[str, type[BaseModel]] = {"get_weather": Weather, "add": Add}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": model.model_json_schema()}}
    for name, model in ARGUMENTS.items()
]
# With "strict": true, which binds the arguments under "auto" too.
STRICT_TOOLS = [openai.pydantic_function_tool(m, name=name) for name, m in ARGUMENTS.items()]


def named(name: str) -> dict[str, Any]:
    """The tool_choice that forces one tool."""
    return {"type": "function", "function": {"name": name}}


def validate_calls(choice: Choice) -> None:
    """Requires only calls, each of a known tool and with valid arguments."""
    assert choice.calls and not choice.content
    assert len({call.id for call in choice.calls}) == len(choice.calls)
    for call in choice.calls:
        validate(call.arguments, ARGUMENTS[call.name].model_json_schema())
