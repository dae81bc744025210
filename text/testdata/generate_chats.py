"""Writes the goldens of this folder's chat templates, with transformers and its Jinja2.

Run it with the Python of `./dev env fixtures`.
"""

import copy
import json
from typing import Any

from generate import HERE, REAL_MODEL, write
from texts import PROSE
from transformers import PreTrainedTokenizerFast

# snippets.txt has one template on each line, so it spells these characters with symbols.
SNIPPET_SYMBOLS = str.maketrans("⏎␍⇥", "\n\r\t")

# Arguments, parameters and kwargs are JSON text, as Baton gets them.
TOOLS = [
    {
        "name": "split_time",
        "description": 'A leg\'s "time" in <s>.',
        "parameters": """{"type": "object", "required": ["runner"], "properties": {
            "runner": {"type": "string", "enum": ["Zoë", "Ayana"]},
            "leg": {"type": "integer", "maximum": 18446744073709551615, "default": null}}}""",
    },
    {"name": "clock"},
]
CALLS = [
    {
        "id": "call00001",
        "name": "split_time",
        "arguments": '{"runner":"Zo\\u00eb\\n","leg":2,"by":[1.0,25e-8,true,{}]}',
    },
    {"id": "call00002", "name": "clock", "arguments": ""},
]


def turn(role: str, content: str, **fields: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **fields}


CONVERSATIONS: list[dict[str, Any]] = [
    {"messages": [turn("user", "Who runs first?")]},
    {
        "messages": [
            turn("system", " Keep it short. /brief\nUse names. "),
            turn("user", f"{PROSE[6]} {PROSE[16]}", name="coach"),
            turn("assistant", "<think>\nAn old thought.\n</think>\n\nAyana. "),
            turn("user", f"\u3000{PROSE[13]}{{{{ 1 }}}} {{% if %}}"),
        ]
    },
    {
        "messages": [
            turn("user", "Split times?"),
            turn("assistant", "\n<think>\nA new thought.\n</think>\n\nLooking."),
            turn("tool", PROSE[15]),
            turn("tool", PROSE[4] + "\x01"),
            turn("user", "<result>49.8</result>"),
        ],
        "add_generation_prompt": False,
    },
    {"messages": [turn("user", ""), turn("user", "Twice in a row.")]},
    {
        "messages": [turn("user", "Quick!")],
        "kwargs": '{"enable_thinking": false, "today": "race day", '
        '"extra_tools": [{"z": 1, "a": 2}]}',
    },
    {
        "messages": [
            turn("system", "Use tools."),
            turn("user", "Split times?"),
            turn("assistant", "", tool_calls=CALLS[:1]),
            turn("tool", PROSE[15], tool_call_id="call00001"),
        ],
        "tools": TOOLS,
    },
    {
        "messages": [
            turn("user", "And when?"),
            turn("assistant", "Both.", tool_calls=CALLS, reasoning="\nTwo calls.\n"),
            turn("tool", "49.8", tool_call_id="call00001"),
            turn("tool", "noon", tool_call_id="call00002", name="clock"),
        ],
        "tools": TOOLS,
    },
    *(
        {
            "messages": [turn("user", "Who won?"), turn("assistant", start)],
            "add_generation_prompt": False,
            "continue_final_message": True,
        }
        for start in ("The winner is ", "Zoë")
    ),
]


def as_vllm_passes(message: dict[str, Any]) -> dict[str, Any]:
    message = copy.deepcopy(message)
    if "reasoning" in message:
        message["reasoning_content"] = message["reasoning"]
    for call in message.get("tool_calls", []):
        function = {
            "name": call.pop("name"),
            "arguments": json.loads(call.pop("arguments") or "{}"),
        }
        call.update(type="function", function=function)
    return message


def render(tokenizer: Any, conversation: dict[str, Any], template: str | None) -> dict[str, Any]:
    functions = [
        {key: json.loads(value) if key == "parameters" else value for key, value in tool.items()}
        for tool in conversation.get("tools", [])
    ]
    try:
        text = tokenizer.apply_chat_template(
            [as_vllm_passes(message) for message in conversation["messages"]],
            tools=[{"type": "function", "function": it} for it in functions] or None,
            chat_template=template,
            add_generation_prompt=conversation.get("add_generation_prompt", True),
            continue_final_message=conversation.get("continue_final_message", False),
            tokenize=False,
            **json.loads(conversation.get("kwargs", "{}")),
        )
    except Exception as error:  # Each kind of fault has its own Python exception.
        return {"error": str(error)}
    return {"text": text}


def main() -> None:
    tiny = PreTrainedTokenizerFast(
        tokenizer_file=str(HERE / "gpt2/tokenizer.json"), bos_token="<s>", eos_token="</s>"
    )
    goldens = {"conversations": CONVERSATIONS}
    for path in sorted(HERE.glob("templates/*.jinja")):
        goldens[path.stem] = [render(tiny, it, path.read_text()) for it in CONVERSATIONS]
    real = PreTrainedTokenizerFast.from_pretrained(REAL_MODEL)
    goldens["real"] = [render(real, it, None) for it in CONVERSATIONS]
    for golden in goldens["real"]:
        golden["ids"] = real.encode(golden["text"], add_special_tokens=False)
    write(HERE / "chat_goldens.json", goldens)

    lines = (HERE / "snippets.txt").read_text().splitlines()
    snippets = [line.translate(SNIPPET_SYMBOLS) for line in lines]
    write(
        HERE / "snippet_goldens.json",
        {snippet: render(tiny, CONVERSATIONS[0], snippet) for snippet in snippets},
    )


if __name__ == "__main__":
    main()
