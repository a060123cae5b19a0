"""What comes before the input matrix of a fastText model: its settings and its dictionary."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vecconv.core.errors import show
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES
from vecconv.core.source import Source
from vecconv.formats.support.scanning import check_dim

MAGIC = b"\xba\x16\x4f\x2f"
MAX_NGRAM = 64
"""In characters. fastText's default is 6."""

_SUPERVISED = 3
_SETTINGS = struct.Struct("<12id3iq")
_WORD, _LABEL = rb"\0", rb"\x01"
_ENTRY = re.compile(rb"(?s)([^\0]*+)\0.{9}")
_ENTRY_TAIL = 10  # NUL, int64 count, type


class Settings(NamedTuple):
    dim: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    minn: int
    maxn: int
    update_rate: int
    sampling: float
    entries: int
    words: int
    labels: int
    tokens: int


@dataclass(frozen=True)
class FastTextHeader:
    settings: Settings
    is_old: bool
    """The first releases wrote no magic number, version, prune count or flags."""
    word_blocks: list[bytes]
    """The words of each batch, joined by NUL."""
    matrix_start: int


def is_old_model(source: Source) -> bool:
    """With no magic number, it shows by settings that are all believable."""
    head = source.peek(_SETTINGS.size)
    if len(head) < _SETTINGS.size:
        return False
    found = Settings(*_SETTINGS.unpack(head))
    return (
        1 <= found.dim <= MAX_DIM
        and {found.loss, found.model} <= {1, 2, 3}
        and min(found[:12]) >= 0
        and 1e-30 <= found.sampling <= 1
        and 0 < found.words <= found.entries == found.words + found.labels <= found.tokens
    )


class Cursor:
    """Reads forwards only, as the model may be a stream."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._window, self._at = b"", 0
        self.offset = 0

    def read(self, count: int) -> bytes:
        if len(self._window) - self._at < count:
            self._refill()
        piece = self._window[self._at : self._at + count]
        self._advance(len(piece))
        return piece

    def unpack(self, layout: str) -> tuple[int, ...]:
        start, size = self.offset, struct.calcsize(layout)
        if len(piece := self.read(size)) < size:
            problem = "the file ends before its vectors begin; it is cut short"
            raise self._source.error(problem, f"byte {start + len(piece)}")
        return struct.unpack(layout, piece)

    def entries(self, numbers: range, kind: bytes, most: int) -> Iterator[bytes]:
        """Dictionary entries of one kind, up to `most` at a time, joined by NUL."""
        while numbers:
            if len(self._window) - self._at < MAX_KEY_BYTES + _ENTRY_TAIL:
                self._refill()
            counts = MAX_KEY_BYTES, kind, min(most, len(numbers))
            run = re.compile(rb"(?s)(?:[^\0]{0,%d}+\0.{8}%b){1,%d}" % counts)
            if not (found := run.match(self._window, self._at)):
                rest = self._window[self._at :]
                problem = "the file ends inside its dictionary; it is cut short"
                if _ENTRY.match(rest) or len(rest) >= MAX_KEY_BYTES + _ENTRY_TAIL:
                    wanted = "word" if kind == _WORD else "label"
                    problem = f"expected a {wanted}, found {show(rest)}; the dictionary is damaged"
                raise self._source.error(problem, f"entry {numbers[0] + 1} (byte {self.offset})")
            words = _ENTRY.findall(found[0])
            numbers = numbers[len(words) :]
            self._advance(len(found[0]))
            yield b"\0".join(words)

    def _advance(self, count: int) -> None:
        self._at += count
        self.offset += count

    def _refill(self) -> None:
        rest = self._window[self._at :]
        self._window = rest + self._source.read(self.offset + len(rest), 2 * MAX_KEY_BYTES)
        self._at = 0


def read_header(source: Source, cursor: Cursor, batch_bytes: int) -> FastTextHeader:
    is_old = source.peek(4) != MAGIC
    if is_old and not is_old_model(source):
        found = source.peek(4).hex(" ")
        raise source.error(f"expected fastText's magic number {MAGIC.hex(' ')}, found {found}")
    version = 0 if is_old else cursor.unpack("<4xi")[0]
    if version > 12:
        raise source.error(f"expected a version up to 12, found {version:,}", "header (byte 4)")
    settings = Settings(*cursor.unpack(_SETTINGS.format))
    if version == 11 and settings.model == _SUPERVISED:
        settings = settings._replace(maxn=0)  # they were trained without n-grams, whatever it says
    _check(source, settings)
    pruned = -1 if is_old else cursor.unpack("<q")[0]

    most = max(1, batch_bytes // (4 * settings.dim + 64))
    blocks = list(cursor.entries(range(settings.words), _WORD, most))
    for _ in cursor.entries(range(settings.words, settings.entries), _LABEL, most):
        pass
    # Only quantizing prunes a dictionary.
    if pruned >= 0 or (not is_old and cursor.unpack("<B") == (1,)):
        raise source.error(
            "this is a quantized or pruned fastText model (.ftz), which holds only codes that "
            "approximate its vectors; use the .bin that it was made from"
        )
    wanted = settings.words + settings.buckets, settings.dim
    if (shape := cursor.unpack("<qq")) != wanted:
        problem = f"expected a matrix of shape {wanted}, found {shape}; the file is damaged"
        raise source.error(problem, f"byte {cursor.offset - 16}")
    return FastTextHeader(settings, is_old, blocks, cursor.offset)


def _check(source: Source, found: Settings) -> None:
    check_dim(source, found.dim, "header")
    counts = found.words, found.labels, found.buckets
    if min(counts) < 0 or found.entries != found.words + found.labels:
        raise source.error(
            f"the counts do not fit together ({found.entries:,} entries, {found.words:,} words, "
            f"{found.labels:,} labels, {found.buckets:,} buckets); the file is damaged",
            "header",
        )
    if not (found.minn >= 0 and 0 <= found.maxn <= MAX_NGRAM):
        lengths = f"{found.minn:,} to {found.maxn:,}"
        problem = f"expected n-grams of 0 to {MAX_NGRAM} characters, found {lengths}"
        raise source.error(problem, "header")
