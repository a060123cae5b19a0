"""What a format declares and does. The pipeline acts on these facts, never on a format's name."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, Literal

from vecconv.core.batch import Array, Batch, Schema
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


Access = Literal["mmap", "chunked", "seek"]


@dataclass(frozen=True)
class View:
    """A table left in its file. It must outlive the source: see `Source.map` and `detached`."""

    vectors: Any
    """A read-only array, or a lazy one."""
    keys: Sequence[str] | None = None
    find: Callable[[str], int | None] | None = None
    """The first row of a key, where the file has an index."""
    scales: Array | None = None


@dataclass(frozen=True)
class Reading:
    schema: Schema
    batches: Iterable[Batch]
    """Lazy: nothing but headers is read until this is iterated."""
    estimated_rows: int | None = None
    """From the file's size and its first rows, where the count is not certain."""
    view: Callable[[Access], View] | None = None
    """Random access for `vecconv.open`. Called only if the source has a `path`."""


@dataclass(frozen=True)
class Sink:
    stream: BinaryIO
    notes: Notes
    workers: int = 1
    scratch: Path | None = None
    """The folder for large temporary files."""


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
    holds_scales: bool = False
    appendable: bool = False
    """Reading and writing again loses nothing, so `--append` can go by way of a copy."""
    options: frozenset[str] = frozenset()
    """The per-format options that it understands."""
    reads_folders: bool = False
    """If set, it is offered folders (see `Source.folder`) instead of files."""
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

    def claims_output(
        self, filename: str, options: WriteOptions, source: "Format | None", schema: Schema | None
    ) -> bool:
        """Whether this output suits it better than the format that the name alone would choose."""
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
