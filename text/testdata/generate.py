"""Writes the tiny tokenizers and their goldens, with Hugging Face's libraries.

Run it with the Python of `./dev env fixtures`.
"""

import json
import random
from pathlib import Path
from typing import Any

import sentencepiece_style as spm
from texts import EDGE_CASES, PROSE
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre
from tokenizers.trainers import BpeTrainer

HERE = Path(__file__).parent
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def split_words(digits: str, **options: Any) -> Any:
    """The Split step of Llama 3 and Qwen, which differ in how many digits make a word."""
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return pre.Split(Regex(pattern), **options)


def train(steps: list[Any], all_bytes: bool = True, **options: Any) -> Any:
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = pre.Sequence(steps) if len(steps) > 1 else steps[0]
    tokenizer.decoder = decoders.ByteLevel()
    trainer = BpeTrainer(
        vocab_size=600,
        special_tokens=SPECIALS,
        initial_alphabet=pre.ByteLevel.alphabet() if all_bytes else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator(PROSE + EDGE_CASES[2:4] * 3 + EDGE_CASES[9:10], trainer)
    return tokenizer


def wrap(single: str) -> Any:
    ids = [(token, id_) for id_, token in enumerate(SPECIALS)]
    return processors.TemplateProcessing(single=single, special_tokens=ids)


def tiny_tokenizers() -> dict[str, Any]:
    """The contents of tokenizer.json for each style."""
    gpt2_bytes = pre.ByteLevel(add_prefix_space=False)
    plain_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)

    smollm = train([pre.Digits(individual_digits=True), gpt2_bytes], all_bytes=False)

    llama3 = train([split_words(r"\p{N}{1,3}", behavior="isolated"), plain_bytes])
    llama3.post_processor = processors.Sequence([processors.ByteLevel(), wrap("<|im_start|> $A")])

    qwen = train([split_words(r"\p{N}", behavior="isolated"), plain_bytes])
    qwen.normalizer = normalizers.NFC()
    qwen.add_tokens([AddedToken(tag, normalized=False) for tag in ("<think>", "</think>")])

    # Every option that the well-known styles leave off.
    steps = [
        split_words(r"\p{Nd}+", behavior="removed", invert=True),
        pre.Digits(),
        pre.ByteLevel(),
    ]
    rare = train(steps, all_bytes=False, unk_token=SPECIALS[0], fuse_unk=True)
    rare.normalizer = normalizers.Sequence([normalizers.NFC()])
    rare.post_processor = wrap("<|im_start|> $A <|im_end|> <|endoftext|>")
    rare.add_tokens(
        [
            AddedToken("<left>", lstrip=True),
            AddedToken("<right>", rstrip=True),
            AddedToken("<both>", lstrip=True, rstrip=True, normalized=False),
            AddedToken("word", single_word=True),
            AddedToken("cafe\u0301!", normalized=True),
            AddedToken("<think>"),
            AddedToken("<think>ing"),
        ]
    )

    styles = {"gpt2": train([gpt2_bytes]), "smollm": smollm, "llama3": llama3, "qwen": qwen}
    corpus = PROSE + EDGE_CASES[9:10]
    styles |= {
        "llama2": spm.like_llama2(spm.train(corpus, 230, alphabet=90)),
        "mistral": spm.like_mistral(spm.train(corpus, 230, alphabet=90)),
        # Characters of four bytes are unknown to it.
        "metaspace": spm.with_rare_options(spm.train(corpus, 230, 90, byte_tokens=range(0xF0))),
    }
    files = {name: json.loads(it.to_str()) for name, it in (styles | {"rare": rare}).items()}

    old = files["gpt2"]["model"]
    old["merges"] = [" ".join(pair) for pair in old["merges"]]
    del old["type"], files["gpt2"]["pre_tokenizer"]["use_regex"]

    files["llama2"]["added_tokens"][2]["normalized"] = True  # As in early conversions.
    files["metaspace"]["pre_tokenizer"] = {
        "type": "Metaspace",
        "replacement": spm.MARK,
        "add_prefix_space": True,
    }

    whole = files["llama3"]["model"]
    whole["ignore_merges"] = True
    whole["vocab"]["Ġwholeword"] = len(whole["vocab"])  # No merge leads to it.
    return files


def tokenizer_goldens(tokenizer: Any) -> dict[str, Any]:
    texts = PROSE + EDGE_CASES
    ids = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    # Random tokens often end inside a character, and some ids lie past the vocabulary.
    size = tokenizer.get_vocab_size()
    generator = random.Random(1)
    # Next to a stray fallback byte Baton differs on purpose: see detokenizer.h.
    drawn = [i for i in range(size + 9) if not (tokenizer.id_to_token(i) or "").startswith("<0x")]
    replies = ids + [generator.choices(drawn, k=12) for _ in range(20)]
    # decode() itself fails to skip a special token whose spelling the normalizer changes.
    special = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    decoded = [tokenizer.decode([id_ for id_ in reply if id_ not in special]) for reply in replies]
    plain = Tokenizer.from_str(tokenizer.to_str())
    plain.encode_special_tokens = True
    return {
        "size": size,
        "ids": ids,
        "plain": plain.encode(texts[-1], add_special_tokens=False).ids,
        "kept": tokenizer.decode(ids[-1], skip_special_tokens=False),
        "wrapped": tokenizer.encode(texts[0]).ids,
        "replies": [{"ids": it, "text": text} for it, text in zip(replies, decoded, strict=True)],
    }


def write(path: Path, content: dict[str, Any]) -> None:
    """One member on each line."""
    lines = [json.dumps({key: content[key]}, separators=(",", ":"))[1:-1] for key in content]
    path.parent.mkdir(exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    goldens: dict[str, Any] = {"texts": PROSE + EDGE_CASES}
    for name, content in tiny_tokenizers().items():
        write(HERE / name / "tokenizer.json", content)
        goldens[name] = tokenizer_goldens(Tokenizer.from_str(json.dumps(content)))
    goldens["real"] = tokenizer_goldens(Tokenizer.from_pretrained(REAL_MODEL))
    write(HERE / "tokenizer_goldens.json", goldens)


if __name__ == "__main__":
    main()
