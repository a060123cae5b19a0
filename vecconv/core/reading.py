"""A table on its way: the only thing that the stages of a job pass on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import Column
from vecconv.core.notes import Notes

if TYPE_CHECKING:
    from vecconv.core.format import Container

Access = Literal["mmap", "chunked", "seek"]
Compose = Callable[[list[str]], dict[str, Array]]
"""Vectors for keys that have no row. One that cannot be made is left out."""


@dataclass(frozen=True)
class View:
    """A table left in its file. It must outlive the source: see `Source.map` and `detached`."""

    vectors: Any
    """A read-only array, or a lazy one."""
    keys: Sequence[str] | None = None
    find: Callable[[str], int | None] | None = None
    """The first row of a key, where the file has an index."""
    scales: Array | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    """Sequences that fetch a row when asked. A slice of one is a column as a batch would have."""


@dataclass(frozen=True)
class RowFilter:
    columns: list[str]
    keys: bool
    masks: Callable[[Iterator[Batch]], Iterator[Array]]
    """Which rows to keep, for each batch. Those need only `columns`, and the keys if `keys`."""
    listed_keys: int = 0
    """How many keys it looks for. If they are many, it is as quick to look among whole rows."""


@dataclass(frozen=True)
class Filterable:
    """Batches whose reader can leave out rows itself, and then sets their `source_rows`."""

    batches: Iterable[Batch]
    take_filter: Callable[[RowFilter], bool]
    """Whether it will. It is asked before the first batch is."""

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.batches)


@dataclass
class Origin:
    """Where rows come from, and how far their reading has come."""

    notes: Notes = field(default_factory=lambda: Notes(""))
    format: "Container | None" = None
    """Of the first file. None for rows from memory."""
    stored: Schema | None = None
    """As the source has it, before any option or step."""
    size: int | None = None
    """The stored bytes of all its files, if that is known."""
    is_unpacked: bool = False
    """The reader gets other bytes than the stored ones, as from a compressed file."""
    is_preview: bool = False
    is_limited: bool = False
    """Its reader may stop before the last row."""
    is_typed_by_digits: bool = False
    """It is text, and no type was asked for."""
    key_file: str | None = None
    collection: str | None = None
    expected_bytes: int | None = None
    """A database has no `size`, so its progress goes by the bytes of its vectors."""
    bytes_done: int = 0
    unpacked_bytes_done: int = 0
    skipped_rows: int = 0
    textless_rows: int = 0
    """Those that --embed skipped."""


@dataclass(frozen=True)
class Reading:
    schema: Schema
    batches: Iterable[Batch]
    """Lazy: nothing but headers is read until this is iterated."""
    estimated_rows: int | None = None
    """From the file's size and its first rows, where the count is not certain."""
    view: Callable[[Access], View] | None = None
    """Random access for `vecconv.open`. Called only if the source has a `path`."""
    origin: Origin = field(default_factory=Origin)
    """Readers leave it unset."""
    compose: Compose | None = None
    """For `--subwords`. It works once the rows have been read, and outlives the source."""

    @property
    def notes(self) -> Notes:
        return self.origin.notes

    @property
    def name(self) -> str:
        return self.notes.name

    @property
    def stored_schema(self) -> Schema:
        return self.origin.stored or self.schema

    @property
    def keys_from(self) -> str | None:
        """The field or the file that gave the keys, if it has a name."""
        return self.origin.key_file or self.schema.key_name

    @property
    def text_from(self) -> str | None:
        """The column that has each row's text, if it is still there."""
        return self.schema.text_name if self.schema.text_name in self.schema.columns else None

    @property
    def vectors_from(self) -> str | None:
        """The field that gave the vectors, or the columns, if they have names."""
        names = self.schema.vector_columns
        if len(names) > 3:
            return f"{names[0]}..{names[-1]}"
        return ",".join(names) or self.schema.vector_name

    def with_batches(self, batches: Iterable[Batch], **schema_changes: Any) -> "Reading":
        schema = replace(self.schema, **schema_changes) if schema_changes else self.schema
        return Reading(schema, batches, self.estimated_rows, self.view, self.origin, self.compose)

    def passed_through(self, batches: Iterable[Batch]) -> "Reading":
        """As `with_batches`, for a stage that changes no cell and needs not see every row."""
        if isinstance(self.batches, Filterable):
            batches = Filterable(batches, self.batches.take_filter)
        return self.with_batches(batches)

    def takes_filter(self, wanted: RowFilter) -> bool:
        """Whether the reader will leave out the other rows itself."""
        return isinstance(self.batches, Filterable) and self.batches.take_filter(wanted)

    def peeked(self) -> tuple[list[Batch], "Reading"]:
        """The first batch, if there is one, and a reading that still starts with it."""
        first = list(islice(rest := iter(self.batches), 1))
        return first, self.with_batches(chain(iter(first), rest))  # an iterator lets go at its end
