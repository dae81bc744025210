"""Makes tokenizers of the shapes that transformers converts SentencePiece's models to."""

import json
from collections.abc import Iterable
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre
from tokenizers.trainers import BpeTrainer

MARK = "▁"
SPECIALS = ["<unk>", "<s>", "</s>"]


def train(texts: Iterable[str], size: int, alphabet: int, byte_tokens: range = range(256)) -> Any:
    """A model with byte fallback, and no other stage but the decoder and BOS."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre.Metaspace()
    trainer = BpeTrainer(vocab_size=size, limit_alphabet=alphabet, show_progress=False)
    learner.train_from_iterator(texts, trainer)
    learnt = json.loads(learner.to_str())["model"]["vocab"]
    pieces = [*sorted(learnt, key=learnt.get), MARK * 2, MARK * 4]
    spellings = dict.fromkeys(SPECIALS + [f"<0x{byte:02X}>" for byte in byte_tokens] + pieces)
    vocab = {spelling: id_ for id_, spelling in enumerate(spellings)}
    # As in transformers' converter, every way to cut a token in two is a merge.
    merges = [
        (token[:cut], token[cut:])
        for token in vocab
        for cut in range(1, len(token))
        if token[:cut] in vocab and token[cut:] in vocab
    ]
    model = models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(MARK, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", left=1),
        ]
    )
    return tokenizer


def like_llama2(tokenizer: Any) -> Any:
    """The legacy form: a normalizer puts a mark before each stretch between added tokens."""
    steps = [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


def like_mistral(tokenizer: Any) -> Any:
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["[INST]", "[/INST]"])
    return tokenizer


def with_rare_options(tokenizer: Any) -> Any:
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_tokens([AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)])
    return tokenizer
