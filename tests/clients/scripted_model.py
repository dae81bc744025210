"""Writes a Llama checkpoint that recites given texts, to test what Baton makes of a model's words.

No model small enough for CI thinks or calls tools unasked. This one's layers add nothing, so its
next token depends on the last alone. Each text is cut into short tokens of its own, with no regard
for markers or characters. The prompt's last character, the cue, chooses the text.
"""

import json
import struct
from collections.abc import Mapping
from pathlib import Path

from cluster import FIXTURES

HIDDEN = 512  # One dimension for each token that has a successor.
END = 2  # <|im_end|>
# Llama 3 may begin a call with this, and it is a special token there.
PYTHON_TAG = "<|python_tag|>"
BF16_ONE = b"\x80\x3f"
BF16_TWO = b"\x00\x40"


def byte_alphabet() -> dict[int, str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return {b: chr(b) for b in visible} | {b: chr(256 + i) for i, b in enumerate(hidden)}


def add_pieces(text: str, vocabulary: dict[str, int]) -> list[int]:
    """Cuts `text` into the shortest pieces that `vocabulary` lacks, and adds them."""
    pieces = [""]
    for character in text:
        if pieces[-1] and pieces[-1] not in vocabulary and pieces[-1] not in pieces[:-1]:
            pieces.append("")
        pieces[-1] += character
    while pieces[-1] in vocabulary or pieces[-1] in pieces[:-1]:
        pieces[-2:] = ["".join(pieces[-2:])]
    return [vocabulary.setdefault(piece, len(vocabulary)) for piece in pieces]


def write_weights(path: Path, successors: Mapping[int, int], rows: int) -> None:
    assert len(successors) <= HIDDEN
    embedding, head = bytearray(2 * rows * HIDDEN), bytearray(2 * rows * HIDDEN)
    for dimension, (token, successor) in enumerate(successors.items()):
        # After the norm, the successor's logit is 45 and every other is 0.
        for table, row, value in ((embedding, token, BF16_ONE), (head, successor, BF16_TWO)):
            at = 2 * (row * HIDDEN + dimension)
            table[at : at + 2] = value
    tensors = {
        "model.embed_tokens": ([rows, HIDDEN], bytes(embedding)),
        "lm_head": ([rows, HIDDEN], bytes(head)),
    }
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        tensors[f"model.{name}"] = ([HIDDEN], BF16_ONE * HIDDEN)
    for name in ("self_attn.q", "self_attn.k", "self_attn.v", "mlp.gate", "mlp.up"):
        tensors[f"model.layers.0.{name}_proj"] = ([64, HIDDEN], bytes(2 * 64 * HIDDEN))
    for name in ("self_attn.o", "mlp.down"):
        tensors[f"model.layers.0.{name}_proj"] = ([HIDDEN, 64], bytes(2 * 64 * HIDDEN))

    header, body = {}, b""
    for name, (shape, data) in tensors.items():
        offsets = [len(body), len(body) + len(data)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        body += data
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + body)


def write_scripted_model(folder: Path, scripts: Mapping[str, str]) -> Path:
    """`scripts` maps each cue, one ASCII character, to its text."""
    source = FIXTURES / "llama"
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tag = vocabulary.setdefault(PYTHON_TAG, len(vocabulary))
    tokenizer["added_tokens"].append(
        tokenizer["added_tokens"][0] | {"id": tag, "content": PYTHON_TAG}
    )

    alphabet = byte_alphabet()
    successors: dict[int, int] = {}
    for cue, script in scripts.items():
        chain = [vocabulary[alphabet[ord(cue)]]] + [tag] * script.startswith(PYTHON_TAG)
        text = "".join(alphabet[byte] for byte in script.removeprefix(PYTHON_TAG).encode())
        chain += add_pieces(text, vocabulary)
        assert not successors.keys() & chain, "only one script can have the tag"
        successors |= zip(chain, [*chain[1:], END], strict=True)

    config = json.loads((source / "config.json").read_text()) | {
        "vocab_size": len(vocabulary),
        "hidden_size": HIDDEN,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text((source / "tokenizer_config.json").read_text())
    write_weights(folder / "model.safetensors", successors, len(vocabulary))
    return folder
