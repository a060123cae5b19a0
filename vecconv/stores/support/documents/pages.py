"""From pages of schemaless rows to batches. A column may first turn up in any page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows
from vecconv.cells.conversion import CellCodec, convert_exactly
from vecconv.cells.further_vectors import vector_column, vector_of, vector_type
from vecconv.cells.keys import are_integer_ids, decode_keys
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Array, Batch, Schema
from vecconv.core.column import Column
from vecconv.core.description import VectorColumn
from vecconv.core.errors import listed, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import PlainReadOptions, ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.encoded_cells import built_cells, plain_cells
from vecconv.formats.support.scanning import check_dim
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import Field
from vecconv.stores.support.documents.cells import Cells, CollectionDescription
from vecconv.stores.support.documents.server import Portions

INCOMPLETE_ADVICE = (
    "the collection is incomplete, as a write to it was killed or is still going; "
    "finish it with --sync or write it again with --force"
)
_FIRST_ROWS, _MOST_ROWS = 64, 5000
# The one float32 whose shortest text, as servers send it, becomes another by way of a double.
_ROUNDED_TWICE, _ITS_FLOAT = 7.038531e-26, np.uint32(0x15AE43FD).view(np.float32)


@dataclass
class Page:
    ids: list[Any]
    vectors: Any
    """A sequence of numbers for each row, or None where it has none."""
    rows: list[Cells]
    faults: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PagedCollection:
    pages: Callable[["Paging"], Iterator[Page]]
    description: CollectionDescription
    rows: int
    dim: int
    metric: str | None
    vector_name: str | None = None
    text_name: str | None = None
    """The column that has what the store itself keeps as each row's text."""
    further_vectors: dict[str, VectorColumn] = field(default_factory=dict)
    """Those that the store keeps as vectors. A page has them among its rows' cells."""


@dataclass
class Paging:
    """What the next page should be. It changes as the rows are seen."""

    rows: int = _FIRST_ROWS
    wants_cells: bool = True
    portions: Portions = field(default_factory=Portions)
    """For a server that refuses so many rows."""


def rows_at_once(dim: int, rows: list[Cells]) -> int:
    """How many rows like these make a page or a request. The cells may outweigh the vectors."""
    sample = rows[:: len(rows) // _FIRST_ROWS + 1]
    size = 4 * dim + 64 + len(repr(sample)) // max(1, len(sample))
    return max(1, min(_MOST_ROWS, BATCH_BYTES // size))


def wanted_ids(source: Source, options: ReadOptions) -> Sequence[str]:
    """If there are any, the caller's pages need have no other rows, and it need not count them."""
    source.is_narrowed = bool(source.wanted_keys) and options.key is None
    return source.wanted_keys if source.is_narrowed else ()


def read_paged(stored: PagedCollection, source: Source, options: ReadOptions) -> Reading:
    check_dim(source, stored.dim, "the collection")
    is_for_writing = source.assumed_dim is not None
    if stored.description.is_incomplete and not (options.ignore_count or is_for_writing):
        raise source.error(f"{INCOMPLETE_ADVICE}, or pass --ignore-count to read what it has")
    description, paging = stored.description, Paging()
    pages = stored.pages(paging)
    first = next(pages, Page([], [], []))
    further = stored.further_vectors
    names = dict.fromkeys(chain(description.encoded, *first.rows, further))
    if stored.vector_name in description.further_vectors:  # it was a column when written
        names.pop(stored.vector_name or "", None)
    kinds = description.kinds | {name: vector_type(its) for name, its in further.items()}
    id_name = description.key_name or KEY_NAME
    vector_name = stored.vector_name or description.vector_name or VECTOR_NAME
    key, text = _key_and_text(stored, list(names), id_name, first.rows, source, options)
    moved_id = None if key is None else "_" * (id_name in names) + id_name
    moved_vector = None if options.needs_vectors else "_" * (vector_name in names) + vector_name
    keys = _cells_at(key, first.rows) if key else first.ids
    known = frozenset(names)
    asked = filter(None, [*options.named_columns, options.text and text, moved_vector])
    names |= dict.fromkeys(name for name in asked if name != moved_id)
    are_integers = stored.description.integer_keys if key is None else None
    columns = [name for name in (*filter(None, [moved_id]), *names) if name != key]
    schema = Schema(
        stored.dim if options.needs_vectors else 0,
        np.dtype(np.float32),
        has_keys=key != "",
        rows=stored.rows,
        rows_certain=not source.is_narrowed,
        integer_keys=are_integer_ids(keys) if are_integers is None else bool(are_integers),
        columns=tuple(columns),
        column_types={n: k for n, k in kinds.items() if k is not None and n in columns},
        further_vectors=further,
        late_columns=True,
        key_name=id_name if key is None else key or None,
        vector_name=(moved_vector or vector_name) if options.needs_keys else None,
        text_name=text,
        metric=stored.metric,
    )
    schema = description.added_to(schema)
    reader = _Batches(schema, source, options, key, moved_id, moved_vector, known, further)
    return Reading(schema, reader.of(chain([first], pages), paging), stored.rows)


def _key_and_text(
    stored: PagedCollection,
    names: list[str],
    id_name: str,
    rows: list[Cells],
    source: Source,
    options: ReadOptions,
) -> tuple[str | None, str | None]:
    """The columns that have them. The key is None for the store's own ids, and '' for none."""
    paths = (path for path in (options.key, options.text) if path and "." in path)
    cells = {name: _cells_at(name, rows) for name in (*names, *paths)}
    filled = {name for name, own in cells.items() if any(cell is not None for cell in own)}
    own_text = stored.description.text_name or stored.text_name
    text = stored.description.completing(options).text
    fields = [
        Field.of_cells((name,), own, declared="text" if name == own_text else None)
        for name, own in cells.items()
        if name in names or name in filled
    ]
    means_ids = options.key is None or (options.key == id_name and id_name not in filled)
    # The vectors are no field, as the store keeps them apart.
    asked = PlainReadOptions(key=None if means_ids else options.key, text=text)
    roles = choose_roles(fields, asked, source.notes)
    has_ids = means_ids and (options.needs_keys or options.key is not None)
    key = roles.key.name if roles.key else None if has_ids else ""
    # The store's own text may first turn up in a later page.
    return key, roles.text.name if roles.text else own_text if text is None else None


def _cells_at(name: str, rows: list[Cells]) -> list[Any]:
    """The name is a column's, or a path into one, as in metadata.page."""
    if "." not in name:
        return [row.get(name) for row in rows]
    cells: list[Any] = rows
    for step in name.split("."):
        cells = [cell.get(step) if type(cell) is dict else None for cell in cells]
    return [row.get(name, cell) for row, cell in zip(rows, cells, strict=True)]


@dataclass(frozen=True)
class _Batches:
    schema: Schema
    source: Source
    options: ReadOptions
    key: str | None
    """The column that the keys come from, if they are not the ids."""
    moved_id: str | None
    """The column that the ids then become."""
    moved_vector: str | None
    """The column that the vectors become, in a table that has none."""
    known: frozenset[str]
    """The columns that are known to exist."""
    further: dict[str, VectorColumn]

    def of(self, pages: Iterator[Page], paging: Paging) -> Iterator[Batch]:
        paging.wants_cells = self.source.wants_columns or bool(self.key)
        bad_rows = BadRows(self.source, self.options)
        # --keep may name a column that the first rows lack, but not one that all do.
        unseen = set(self.options.named_columns) - self.known - {self.moved_id, self.moved_vector}
        for page in pages:
            unseen = {n for n in unseen if all(c is None for c in _cells_at(n, page.rows))}
            keys, vectors = self._keys(page), self._vectors(page)
            ids = [None if its is None else str(its) for its in page.ids] if page.faults else None
            bad_rows.kept(len(vectors), page.faults, ids)
            columns = self._columns(page) if self.source.wants_columns else {}
            kept = np.ones(len(vectors), bool)
            kept[list(page.faults)] = False
            batch = Batch(vectors, keys, columns).filter(kept)
            if not self.source.preview:
                paging.rows = rows_at_once(self.schema.dim, page.rows)
            if len(batch):
                yield batch
        if unseen and paging.wants_cells:
            name, others = show(min(unseen)), listed(sorted(self.known), 100)
            raise self.source.error(f"no column {name} to keep; its first rows have {others}")

    def _keys(self, page: Page) -> list[str] | None:
        if not self.key:
            return list(map(str, page.ids)) if self.schema.has_keys else None
        cells = _cells_at(self.key, page.rows)
        return decode_keys(cells, self.key, self.options, page.faults)

    def _vectors(self, page: Page) -> Array:
        dim, matrix = self.schema.dim, page.vectors
        if type(matrix) is np.ndarray and (matrix.dtype, matrix.shape[1:]) == (np.float32, (dim,)):
            return matrix
        vectors = np.zeros((len(page.ids), dim), np.float32)
        if self.moved_vector:
            return vectors
        for row, values in zip(range(len(vectors)), page.vectors, strict=True):
            if values is None:
                page.faults.setdefault(row, "it has no vector")
            elif len(values) != dim:
                page.faults.setdefault(row, f"expected {dim} values, found {len(values)}")
            else:
                vectors[row] = values
        for row, at in np.argwhere(np.abs(vectors) == np.float32(_ROUNDED_TWICE)).tolist():
            if abs(given := float(page.vectors[row][at])) == _ROUNDED_TWICE:
                vectors[row, at] = np.copysign(_ITS_FLOAT, given)
        return vectors

    def _columns(self, page: Page) -> dict[str, Column]:
        kept, first = self.options.kept_columns, self.schema.columns
        names = dict.fromkeys(chain(first, *page.rows) if kept is None else kept)
        columns: dict[str, Column] = {}
        for name in names:
            if name == self.moved_id:
                columns[name] = page.ids
            elif name == self.moved_vector:
                columns[name] = [v if v is None else list(map(float, v)) for v in page.vectors]
            elif name != self.key:
                columns[name] = self._typed(name, _cells_at(name, page.rows))
        return columns

    def _typed(self, name: str, cells: list[Any]) -> Column:
        if (kind := self.schema.column_types.get(name)) is None:
            return cells
        if column := self.further.get(name):
            try:
                return vector_column([vector_of(cell, column) for cell in cells], column)
            except ValueError as error:
                raise self.source.error(f"{show(name)}: {error}; see --keep") from None
        # Another program may have added values that the type would change.
        if (typed := convert_exactly(cells, kind, CellCodec(built_cells, plain_cells))) is not None:
            return typed
        raise self.source.error(
            f"the column {show(name)} was written as {kind}, but now has other values too; "
            "leave it out with --keep"
        )
