"""What a format declares and does. The pipeline acts on these facts, never on a format's name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO, Literal

from vecconv.core.batch import Batch, Schema
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.source import Source


class Fit(IntEnum):
    """How well content fits a format. The best wins, and the file's name breaks ties."""

    NO = 0
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


@dataclass(frozen=True)
class Reading:
    schema: Schema
    batches: Iterable[Batch]
    """Lazy: nothing but headers is read until this is iterated."""
    estimated_rows: int | None = None
    """From the file's size and its first rows, where the count is not certain."""


@dataclass(frozen=True)
class Sink:
    stream: BinaryIO
    notes: Notes
    workers: int = 1


@dataclass(frozen=True)
class KeyRule:
    """What a key may not hold, because the format's usual readers would misread it."""

    forbidden: re.Pattern[str]
    reason: str


class Format:
    """Subclass this, state the facts that differ, and give `sniff`, `read` and `write`."""

    name: str
    description: str
    suffixes: tuple[str, ...] = ()
    """Output with one of these names is written in this format."""
    other_suffixes: tuple[str, ...] = ()
    """Names that input in this format also goes by."""
    keys: Literal["required", "optional", "none"] = "required"
    key_rule: KeyRule | None = None
    dtypes: tuple[str, ...] = ("float32",)
    """What `write` accepts. Other types are cast to one of these; narrowing goes to the first."""
    max_dim: int = MAX_DIM
    holds_nonfinite: bool = True
    holds_columns: bool = False
    holds_metadata: bool = False
    options: frozenset[str] = frozenset()
    """The per-format options that it understands."""
    reads_by_seeking: bool = False
    """If set, a stream is first copied to a temporary file."""
    writes_by_seeking: bool = False
    """If set, output for a stream is first written to a temporary file."""

    @property
    def writable(self) -> bool:
        return type(self).write is not Format.write

    def needs_row_count(self, options: WriteOptions) -> bool:
        """If true, `write` gets a schema whose `rows` is right."""
        return False

    def advice(self, filename: str) -> str | None:
        """A remark for the summary, when a file's name alone chose this format."""
        return None

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        """Judge by `source.peek` and `source.size`. Any bytes may come; raise nothing."""
        return Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        raise source.error(f"{self.name} cannot be read")

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        """Write every batch. Keys, dtype and values already meet the facts declared above."""
        raise NotImplementedError
