"""The neutral form of rows, by which any framework's layout becomes any other's."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, Batch
from vecconv.core.column import ArrowColumn, Column, values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.encoded_cells import parsed_json

Fields = dict[str, Any]


@dataclass(frozen=True)
class FieldChange:
    new_name: Callable[[str], str | None]
    """For a column, or a dotted path into one. None if it is left out."""
    drops_text: bool = False


@dataclass(frozen=True)
class Documents:
    batch: Batch
    """For the ids and the vectors."""
    texts: list[str]
    metadata: list[Fields]
    """The application's own, without any field of a framework's."""
    extras: list[Fields] | None = None
    """What else the framework keeps for each, such as relationships. Only it reads them."""
    further_vectors: Mapping[str, Column] = field(default_factory=dict)

    def with_columns(self, columns: Mapping[str, Column]) -> Batch:
        return replace(self.batch, columns={**columns, **self.further_vectors})


def texts_of(batch: Batch, name: str, notes: Notes) -> list[str]:
    """A framework skips or refuses a row without a text, so that gets an empty one."""
    cells: list[Any] = values_of(batch.columns.get(name, [None] * len(batch)))
    if set(map(type, cells)) <= {str}:
        return cells
    for row, cell in enumerate(cells):
        if cell is None:
            notes.tally("rows without a text, which got ''", batch.place(row), remark=True)
        elif not isinstance(cell, str):
            raise notes.error(f"{show(name)} is no text; choose with --text", batch.place(row))
    return [cell or "" for cell in cells]


def fields_of(batch: Batch, text: str, objects: Collection[str], notes: Notes) -> list[Fields]:
    """Each row's columns but the text. Those named as `objects` give their fields instead."""
    columns = {name: _cells(column) for name, column in batch.columns.items() if name != text}
    paths = {name: name.partition(".") for name in columns}
    are_picked = all(outer in objects and own for outer, _, own in paths.values())  # by --keep
    for name, (outer, _, own) in paths.items():
        is_moved = outer == "metadata" and own in (text, KEY_NAME)  # as its name was taken
        if own and (are_picked or is_moved) and own not in columns:
            columns[own] = columns.pop(name)
    if len(columns) == 1 and (name := next(iter(columns))) in objects:
        cells = [_parsed(cell) if type(cell) is str else cell for cell in columns[name]]
        if set(map(type, cells)) == {dict}:
            return cells
    rows: list[Fields] = [{} for _ in range(len(batch))]
    has_object = not columns.keys().isdisjoint(objects)
    for name, cells in columns.items():
        is_object = name in objects
        if not (is_object or has_object):  # so no name can clash
            for row, cell in zip(rows, cells, strict=True):
                if cell is not None:
                    row[name] = cell
            continue
        for number, (row, cell) in enumerate(zip(rows, cells, strict=True)):
            if cell is None:
                continue
            fields = cell if is_object and type(cell) is dict else {name: cell}
            for own, value in fields.items():
                if row.setdefault(own, value) is not value and row[own] != value:
                    problem = f"{show(own)} is a column and a field of the metadata too"
                    raise notes.error(f"{problem}; see --rename", batch.place(number))
    return rows


def flattened(rows: list[Fields]) -> dict[str, Column]:
    """A column for each field."""
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: [row.get(name) for row in rows] for name in names}


def beside_text(name: str, documents: Documents, notes: Notes) -> Batch:
    """The texts under this name, and a column for each field."""
    if name in (columns := flattened(documents.metadata)):
        raise notes.error(f"the metadata {show(name)} has the name of the texts; see --rename")
    return documents.with_columns({name: documents.texts, **columns})


def _cells(column: Column) -> list[Any]:
    if not isinstance(column, ArrowColumn) or not column.type.num_fields:
        return values_of(column)
    if pyarrow().types.is_struct(column.type):
        fields = [own for chunk in column.chunks for own in chunk.flatten()]
        if not any(own.null_count or own.type.num_fields for own in fields):
            return values_of(column)
    return list(_without_nulls(column))


def _without_nulls(cells: Iterable[Any]) -> Iterator[Any]:
    """A struct has every field in every row, so there a null stands for a field that is absent."""
    for cell in cells:
        if type(cell) is dict:
            pairs = zip(cell, _without_nulls(cell.values()), strict=True)
            yield {name: value for name, value in pairs if value is not None}
        else:
            yield list(_without_nulls(cell)) if type(cell) is list else cell


def _parsed(text: str) -> Any:
    """CSV has an object as its JSON."""
    with suppress(ValueError):
        return parsed_json(text) if text.startswith("{") else text
    return text
