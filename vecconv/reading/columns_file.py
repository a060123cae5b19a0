"""`OUT.columns.jsonl`: an object for each row, with the columns that its file cannot hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import ArrowColumn, Column, values_of
from vecconv.core.errors import VecconvError, counted, show
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.support.arrow_shredding import fitting_array
from vecconv.formats.support.encoded_cells import built_cells, respelled
from vecconv.formats.vecl.columns.json_values import untagged, values_in
from vecconv.reading.meta_file import MetaFile

_PIECE = 1 << 22


def typed(
    name: str, cells: Column, meta: MetaFile, source: Source, is_text: bool = False
) -> Column:
    """The column in its stated type, if it has one. `is_text` if a format has spelled the cells."""
    kind = meta.description.column_types.get(name)
    if kind is None or (getattr(cells, "type", None) == kind and name not in meta.categories):
        return cells
    values, first = values_of(cells), meta.categories.get(name, [])
    if (array := fitting_array(values, kind)) is not None:
        return ArrowColumn(array)
    try:
        values = respelled(values, kind) if is_text else values
        return ArrowColumn(built_cells(first + values, kind)[len(first) :])
    except (pyarrow().ArrowException, ValueError, TypeError, AttributeError, ArithmeticError):
        raise source.error(
            f"the column {show(name)} was written as {kind}, but now has other values too; "
            'leave it out with --keep, or delete it from "column_types" in the .meta.json'
        ) from None


@dataclass(frozen=True)
class ColumnsFile:
    source: Source
    meta: MetaFile
    names: Sequence[str]
    """The columns to read."""

    def joined_to(self, reading: Reading, table: Source) -> Reading:
        def view(access: Access) -> View:
            assert reading.view is not None
            found = reading.view(access)
            return replace(found, columns={**found.columns, **self._lazy(len(found.vectors))})

        can_view = reading.view is not None and self.source.path is not None
        batches = self._batches(reading, table)
        return replace(reading, batches=batches, view=view if can_view else None)

    def _batches(self, reading: Reading, table: Source) -> Iterator[Batch]:
        """A row has the line of its number, so a skipped row's line is passed over."""
        lines, found, good = self.source.open(), 0, 0
        for batch in reading.batches:
            if table.wants_columns:
                first, end, good = found, batch.source_row(-1) + 1, good + len(batch)
                taken = list(islice(lines, end - first))
                if (found := found + len(taken)) < end:
                    raise self._count_error(found, "more rows")
                if len(taken) > len(batch):
                    taken = [taken[batch.source_row(at) - first] for at in range(len(batch))]
                columns = self._columns(taken, self.names, first)
                batch = replace(batch, columns={**batch.columns, **columns})
            yield batch
        if table.wants_columns and not reading.origin.is_limited:
            found += sum(1 for line in lines if line.strip())
            if found != (rows := good + reading.origin.skipped_rows):
                raise self._count_error(found, counted(rows, "row"))

    def _columns(self, lines: list[bytes], names: Sequence[str], first: int) -> dict[str, Column]:
        columns, types = {}, self.meta.description.column_types
        try:
            rows = values_in(lines, is_tagged=False)
            for name in names:
                cells = [row.get(name) for row in rows]
                if name not in types:
                    cells = untagged(cells, self.meta.text_tags.get(name))
                columns[name] = typed(name, cells, self.meta, self.source)
        except (ValueError, AttributeError):
            raise self.source.error(
                "expected a JSON object on each line; --keep '' reads the table without these "
                "columns",
                f"lines {first + 1:,} to {first + len(lines):,}",
            ) from None
        return columns

    def _count_error(self, lines: int, rows: str) -> VecconvError:
        return self.source.error(
            f"has {counted(lines, 'line')}, but its table has {rows}; there must be one for each "
            "row, or --keep '' reads the table without these columns"
        )

    def _lazy(self, rows: int) -> dict[str, Column]:
        source = self.source.detached()

        @cache
        def starts() -> Array:
            size, found = source.size or 0, [np.zeros(1, np.int64)]
            for at in range(0, size, _PIECE):
                piece = np.frombuffer(source.read(at, _PIECE), np.uint8)
                found.append(at + 1 + np.flatnonzero(piece == ord("\n")))
            places = np.unique(np.concatenate([*found, [size]]))
            if len(places) <= rows or source.read(places[rows], 4096).strip():
                raise self._count_error(len(places) - 1, counted(rows, "row"))
            return places

        def fetch(name: str, first: int, end: int) -> Column:
            text = source.read(int(starts()[first]), int(starts()[end] - starts()[first]))
            return self._columns(text.splitlines(), [name], first)[name]

        return {name: _LazyColumn(name, rows, fetch) for name in self.names}


@dataclass(frozen=True, eq=False, repr=False)
class _LazyColumn(Sequence[Any]):
    name: str
    rows: int
    fetch: Any

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: Any) -> Any:
        if isinstance(rows := range(self.rows)[index], int):
            return self[rows : rows + 1][0]
        if rows.step != 1:
            return [self[row] for row in rows]
        return self.fetch(self.name, rows.start, rows.start + len(rows))

    def __iter__(self) -> Iterator[Any]:
        for first in range(0, self.rows, 1 << 12):
            yield from self[first : first + (1 << 12)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<column of {self.rows} rows, in its file>"
