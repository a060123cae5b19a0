"""Reading a collection whose client gives Arrow, by the rules that Parquet is read by."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.arrow_paths import ArrowInput, is_text, is_whole, places_of
from vecconv.formats.support.arrow_roles import fields_of
from vecconv.formats.support.arrow_rows import ArrowRows, copied_into
from vecconv.formats.support.arrow_tags import WIDTH_TAG
from vecconv.roles.fields import Field
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import key_list
from vecconv.streams.parallel import ordered_map

_SAMPLED_ROWS = 32
_MOST_COPIERS = 4


@dataclass(frozen=True)
class ArrowPages:
    fields: Any
    pages: Callable[[list[str], int], Generator[Any, None, None]]
    """Record batches of the named columns, of about so many rows each, from the first row on."""
    rows: int
    description: StoredDescription
    rows_certain: bool = True
    head: Callable[[list[str], int], Any] | None = None
    """A table of the first so many rows, for a client whose `pages` would read far ahead."""
    vectors: Sequence[str] = ()
    """The columns whose type in the database is that of a vector."""
    among: Callable[[str, str, list[str], int], Generator[Any, None, None]] | None = None
    """As `pages`, of the rows whose value in the column is IN the list."""
    spells_uuids: bool = False
    """`among` takes UUIDs as text."""


def fields_by_type(fields: Any, description: StoredDescription, notes: Notes) -> list[Field]:
    """For listing a table, which reads no row."""
    empty = ArrowInput(fields, 0, lambda name: ())
    return fields_of(empty, places_of(fields), description.declared(fields.names), notes)


def read_pages(table: ArrowPages, source: Source, options: ReadOptions) -> Reading:
    fields, options = table.fields, table.description.completing(options)
    declared = table.description.declared(fields.names, table.vectors, bool(source.assumed_dim))
    if source.assumed_dim and not table.rows:
        width = {WIDTH_TAG: str(source.assumed_dim)}
        tagged = [field.with_metadata({**width, **(field.metadata or {})}) for field in fields]
        fields = pyarrow().schema(tagged, fields.metadata)
    sample = ArrowInput(
        fields, table.rows, lambda name: table.pages([name], _SAMPLED_ROWS), declared
    )
    arrow = ArrowRows(sample, options, source.notes)
    source.may_widen = getattr(arrow.vectors, "may_widen", False)
    if (key := arrow.roles.key) and table.among:
        kind = arrow.places[key.name].kind
        listed = key_list(source.wanted_keys, is_whole(kind))
        is_spelt = is_text(kind) or (table.spells_uuids and "arrow.uuid" in str(kind))
        if listed and key.name in fields.names and (is_whole(kind) or is_spelt):
            pages = partial(table.among, key.name, listed)
            table = replace(table, pages=pages, rows_certain=False, head=lambda *_: None)
            source.is_narrowed = True
    certain = table.rows_certain
    schema = replace(arrow.schema(), rows=table.rows if certain else None, rows_certain=certain)
    batches = _in_place(_batches(table, arrow, source, options), source, options)
    return table.description.restored(Reading(schema, batches, table.rows), source.notes)


def _in_place(
    batches: Generator[Batch, None, None], source: Source, options: ReadOptions
) -> Iterator[Batch]:
    """For `load`, workers copy the vectors into the final matrix while the next page is read."""
    with closing(batches):
        if source.is_loading and options.limit is None and options.needs_vectors:
            jobs = (
                (b, source.allocate((len(b), b.vectors.shape[1]), b.vectors.dtype)) for b in batches
            )
            yield from ordered_map(copied_into, jobs, min(options.workers, _MOST_COPIERS))
        else:
            yield from batches


def _batches(
    table: ArrowPages, arrow: ArrowRows, source: Source, options: ReadOptions
) -> Generator[Batch, None, None]:
    columns, bad_rows = arrow.columns if source.wants_columns else [], BadRows(source, options)
    names = arrow.stored_names(columns)
    rows = _SAMPLED_ROWS if source.preview else _page_rows(table, names)
    with closing(table.pages(names, rows)) as pages:
        for page in pages:
            yield arrow.batch(page, bad_rows, columns)


def _page_rows(table: ArrowPages, names: list[str]) -> int:
    """The other columns may be far larger than the vectors."""
    if table.head:
        page = table.head(names, _SAMPLED_ROWS)
    else:
        with closing(table.pages(names, _SAMPLED_ROWS)) as pages:
            page = next(filter(len, pages), None)
    return max(1, 2 * BATCH_BYTES // (256 + (page.nbytes // len(page) if page else 0)))
