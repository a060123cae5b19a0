"""Files that name the rows of a table: a key on each line, or a tokenizer's JSON."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES, is_too_long
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.streams.text import as_utf8, peek_text, undecodable, utf8_errors

MAX_JSON_BYTES = 256 << 20

_JSON_START = re.compile(rb'\s*(\{\s*"([^"\\]|\\.)*"\s*:|\[\s*")')


@dataclass(frozen=True)
class Vocabulary:
    """Tokens by id, which is their row in the table."""

    base: dict[int, str]
    added: dict[int, str] = field(default_factory=dict)
    """Where an id is in both, the tokenizer gives this one."""

    def tokens(self) -> dict[int, str]:
        return self.base | self.added


def read_keys(
    source: Source, options: ReadOptions, first_key: Callable[[], str] | None = None
) -> Iterator[str]:
    """The keys of a key file, in row order. `first_key` gives row 0's, if ids start at 1."""
    # Any text can be a key, so the name is what keeps our own key files from passing for JSON.
    is_text = source.filename.lower().endswith(".txt")
    if is_text or not _JSON_START.match(peek_text(source, options, 4096)[0]):
        return read_lines(source, options)
    tokens = read_vocabulary(source, options).tokens()
    if first_key and min(tokens, default=0) == 1:
        tokens[0] = first_key()
    if (gap := next((row for row in range(len(tokens)) if row not in tokens), None)) is not None:
        raise source.error(
            f"expected a token for each id from 0 to {max(tokens):,}, but none has the id {gap:,}"
        )
    return (tokens[row] for row in range(len(tokens)))


def read_lines(source: Source, options: ReadOptions) -> Iterator[str]:
    text, start = as_utf8(source, options)
    stream, errors = text.open(start), utf8_errors(options)
    for number, line in enumerate(iter(lambda: stream.readline(MAX_KEY_BYTES + 3), b""), 1):
        line = line.removesuffix(b"\n").removesuffix(b"\r")
        if len(line) > MAX_KEY_BYTES:
            raise source.error(f"over the limit of {MAX_KEY_BYTES:,} bytes", f"line {number}")
        try:
            yield line.decode("utf-8", errors)
        except UnicodeError as error:
            raise source.error(undecodable(error, options), f"line {number}") from None


def read_json(source: Source, options: ReadOptions) -> Any:
    text, start = as_utf8(source, options)
    stream, data = text.open(start), bytearray()
    while piece := stream.read(1 << 20):
        data += piece
        if len(data) > MAX_JSON_BYTES:
            raise source.error(f"over the limit of {MAX_JSON_BYTES:,} bytes for a vocabulary")
    try:
        return orjson.loads(data.decode("utf-8", utf8_errors(options)))
    except UnicodeError as error:
        raise source.error(undecodable(error, options)) from None
    except orjson.JSONDecodeError as error:
        remedy = "if it has a key on each line, give it a name that ends in .txt"
        if source.filename.lower().endswith(".json"):
            remedy = f"it is cut short or damaged, and starts {show(bytes(data[:200]))}"
        place = f"line {error.lineno}, column {error.colno}"
        raise source.error(f"not valid JSON: {error.msg}; {remedy}", place) from None


def read_vocabulary(source: Source, options: ReadOptions) -> Vocabulary:
    """A tokenizer.json, an object of token to id such as vocab.json, or a list of tokens."""
    match read_json(source, options):
        case {"model": {"vocab": vocab}} as tokenizer:
            added = tokenizer.get("added_tokens") or []
            pairs = map(_added_token, added if isinstance(added, list) else [added])
            return Vocabulary(_base(source, vocab), by_id(source, pairs))
        case vocab:
            return Vocabulary(_base(source, vocab))


def _base(source: Source, vocab: Any) -> dict[int, str]:
    if isinstance(vocab, dict):
        return by_id(source, vocab.items())
    if not isinstance(vocab, list):
        raise source.error(f"expected a vocabulary, found {_shown(vocab)}")
    # Unigram lists each token with its score.
    tokens = (item[0] if isinstance(item, list) and len(item) == 2 else item for item in vocab)
    return by_id(source, ((token, row) for row, token in enumerate(tokens)))


def _added_token(entry: Any) -> tuple[Any, Any]:
    return (entry.get("content"), entry.get("id")) if isinstance(entry, dict) else (entry, None)


def by_id(source: Source, pairs: Iterable[tuple[Any, Any]]) -> dict[int, str]:
    tokens: dict[int, str] = {}
    for token, row in pairs:
        if not isinstance(token, str) or type(row) is not int or row < 0:
            raise source.error(
                f"expected a token and its id (a whole number from 0), found {_shown(token)} and "
                f"{_shown(row)}; a vocabulary is a vocab.json or a tokenizer.json"
            )
        if is_too_long(token):
            raise source.error(f"the token {row:,} is over the limit of {MAX_KEY_BYTES:,} bytes")
        if tokens.setdefault(row, token) != token:
            raise source.error(f"{show(tokens[row])} and {show(token)} both have the id {row:,}")
    return tokens


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return show(value) if isinstance(value, str) else orjson.dumps(value).decode()
