"""The tokens of a Hugging Face model folder, which may be spread over several files."""

import re

from vecconv.core.options import ReadOptions
from vecconv.core.source import Folder, Source
from vecconv.formats.support.vocabulary import (
    Vocabulary,
    by_id,
    read_json,
    read_lines,
    read_vocabulary,
)

_READABLE = ("tokenizer.json", "vocab.json", "vocab.txt")
# A model's own code may shift the ids in these, so only its tokenizer can tell them.
_SENTENCEPIECE = (
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
)
_REMEDY = (
    "write a tokenizer.json with transformers: "
    "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)"
)
_WITH_COUNT = re.compile(r"\S+ \d+")


def has_vocabulary(folder: Folder) -> bool:
    return any(name in folder.names for name in _READABLE + _SENTENCEPIECE)


def model_vocabulary(source: Source, folder: Folder, options: ReadOptions) -> Vocabulary:
    name = next((name for name in _READABLE if name in folder.names), None)
    if name is None:
        found = "only a SentencePiece model" if has_vocabulary(folder) else "none"
        raise source.error(f"expected one of {', '.join(_READABLE)}, found {found}; {_REMEDY}")
    file = folder.open(name)
    main = _from_lines(file, options) if name == "vocab.txt" else read_vocabulary(file, options)
    if not main.base:
        raise file.error("holds no tokens")
    added: dict[int, str] = {}
    if "added_tokens.json" in folder.names:
        added |= read_vocabulary(folder.open("added_tokens.json"), options).base
    if "tokenizer_config.json" in folder.names:
        added |= _added_in_config(folder.open("tokenizer_config.json"), options)
    if name == "tokenizer.json":
        added = {row: token for row, token in added.items() if row not in main.base}
    return Vocabulary(main.base, added | main.added)


def _from_lines(file: Source, options: ReadOptions) -> Vocabulary:
    tokens = list(read_lines(file, options))
    while tokens and not tokens[-1]:
        tokens.pop()
    if tokens and all(map(_WITH_COUNT.fullmatch, tokens)):
        problem = "has a count after each token, and in such a file a token's line is not its row"
        raise file.error(f"{problem}; {_REMEDY}")
    return Vocabulary(dict(enumerate(tokens)))


def _added_in_config(file: Source, options: ReadOptions) -> dict[int, str]:
    match read_json(file, options):
        case {"added_tokens_decoder": dict(entries)}:
            pairs = (
                (
                    entry.get("content") if isinstance(entry, dict) else entry,
                    int(row) if re.fullmatch(r"[0-9]{1,18}", row) else row,
                )
                for row, entry in entries.items()
            )
            return by_id(file, pairs)
    return {}
