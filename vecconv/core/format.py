"""What a format declares and does. The pipeline acts on these facts, never on a format's name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, Literal

from vecconv.core.batch import VECTOR_NAME, Batch, Schema
from vecconv.core.limits import MAX_DIM
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source

Use = Literal["count", "stream", "load"]
"""What rows are read for. To count them takes no batch, and to load them keeps every cell."""


class Fit(IntEnum):
    """How well content fits a format. The best wins, and the file's name breaks ties."""

    NO = 0
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


@dataclass(frozen=True)
class Sink:
    stream: BinaryIO
    notes: Notes
    workers: int = 1
    scratch: Path | None = None
    """The folder for large temporary files."""
    filename: str | None = None
    """The output's name without its folder and compression. None for a pipe."""
    note_guard: Callable[[str, str], bool] = lambda place, text: True
    """Told of a text that needs a guard against spreadsheets; says whether to give it one."""


@dataclass(frozen=True)
class KeyRule:
    """What a key may not hold, because the format's usual readers would misread it."""

    forbidden: re.Pattern[str]
    reason: str


class Container:
    """What a format or a database can hold. A table is conformed to this before it is written."""

    name: str
    description: str
    suffixes: tuple[str, ...] = ()
    """Output with one of these names is written in this format."""
    keys: Literal["required", "optional", "none"] = "required"
    holds_integer_keys: bool = False
    """If set, only keys that are text go to the key file, though `keys` is "none"."""
    key_rule: KeyRule | None = None
    dtypes: tuple[str, ...] = ("float32",)
    """What `write` accepts. Other types are cast to one of these; narrowing goes to the first."""
    holds_repeated_keys: bool = True
    is_text: bool = False
    """Its values are parsed and printed by the kernel."""
    max_dim: int = MAX_DIM
    holds_nonfinite: bool = True
    holds_columns: bool = False
    has_arrays: bool = False
    """Its names are those of whole arrays, and not of the fields of a row."""
    marks_roles: bool = True
    """It says which fields are the keys and the vectors, so any names will do for them."""
    names_columns: bool = True
    """If not set, only the description has their names."""
    columns_in_key_file: bool = False
    """If set, they stand beside the keys there, by TABs and under a header."""
    needs_column_types: bool = False
    """If set, every column that `write` gets is an Arrow array of its type in the schema."""
    takes_late_columns: bool = False
    """If not set, the schema that `write` gets lists every column."""
    holds_metadata: bool = False
    """If set, it has a place for all of the description. If not, that goes beside it."""
    stated_metrics: tuple[str, ...] = ()
    """Those that it gives back without a place for metadata."""
    metric_for_unit_rows: str | None = None
    """Set if it must fix a metric: the one that it takes if none is stated. It alters no row."""
    holds_scales: bool = False
    holds_bits: bool = False
    """If set, `write` gets packed bits as uint8, though `dtypes` lacks that. See `Schema.bits`."""
    appendable: bool = False
    """Reading and writing again loses nothing, so `--append` can go by way of a copy."""
    options: frozenset[str] = frozenset()
    """The per-format options that it understands."""
    vector_name: str = VECTOR_NAME
    """What it calls the vectors by default, if `vector_name` is among its options."""

    def holds_column(self, name: str, schema: Schema) -> bool:
        """With `holds_columns`: whether this one comes back whole. If not, it goes beside."""
        return True

    def shows_type(self, kind: Any) -> bool:
        """Whether a column comes back in this Arrow type. If not, the description restores it."""
        is_flat = not (kind.num_fields or hasattr(kind, "index_type") or hasattr(kind, "unit"))
        return self.holds_metadata or (self.has_arrays and is_flat)

    def stored_cell(self, value: Any) -> Any:
        """What `--verify` compares, as JSON, for a column's value: as written and as read back."""
        return value


class Format(Container):
    """Subclass this, state the facts that differ, and give `sniff`, `read` and `write`."""

    other_suffixes: tuple[str, ...] = ()
    """Names that input in this format also goes by."""
    keeps_json_cells: bool = False
    """If set, a cell of one of JSON's types is read back as it was written."""
    has_own_escapes: bool = False
    """If set, another format's reader may find the same shape but other keys or cells."""
    reads_folders: bool = False
    """If set, it is offered folders (see `Source.folder`) instead of files."""
    also_reads_folders: bool = False
    """If set, it is offered both. A folder that it does not fit is shards."""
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
        self, filename: str, options: WriteOptions, source: Container | None, schema: Schema | None
    ) -> bool:
        """Whether this output suits it better than the format that the name alone would choose."""
        return False

    def check_output(self, location: Location) -> None:
        """Refuses a place where the file would do harm, with or without `--force`."""
        return

    def advice(self, filename: str) -> str | None:
        """A remark for the summary, when a file's name alone chose this format."""
        return None

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        """Judge by `source.peek` and `source.size`. Any bytes may come; raise nothing."""
        return Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        raise source.error(f"{self.name} cannot be read")

    def read_together(
        self, sources: Iterable[Source], options: ReadOptions, use: Use
    ) -> tuple[Reading, list[int]] | None:
        """Small files as one table, with a list of batches, and the rows of each file.

        None, like an error or a warning, leaves them to `read`.
        """
        return None

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        """Write every batch. Keys, dtype and values already meet the facts declared above."""
        raise NotImplementedError
