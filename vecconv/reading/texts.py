"""Reading a table for its texts. Any vectors that it has arrive as columns, and are left out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.column import take, values_of
from vecconv.core.errors import listed
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.roles.fields import LISTS, SAMPLED_VECTORS, Field
from vecconv.roles.names import Path, VectorName, vector_name
from vecconv.roles.vector import NoVectors, choose_vector

_FEWEST_UNNAMED = 32  # fewer numbers, without a name to go by, are data: a place, some ratings


def first_fields(reading: Reading) -> tuple[Reading, list[Field]]:
    """The same rows, and their columns as the first of them show those."""
    rest = filter(len, reading.batches)
    if (first := next(rest, None)) is None:
        return reading.with_batches([]), []
    sample = slice(0, SAMPLED_VECTORS)
    fields = [Field.of_cells((n,), values_of(take(c, sample))) for n, c in first.columns.items()]
    return reading.with_batches(chain([first], rest)), fields


def without_vector_columns(reading: Reading, options: ReadOptions) -> Reading:
    if (schema := reading.schema).dim:  # its format has nothing but vectors to read
        return reading
    reading, fields = first_fields(reading)
    nested = [path for f in fields for path in _nested_vectors(f.path, f.present, options.vector)]
    for path in nested:
        reading = _without(reading, path)
    if names := [".".join(path) for path in nested]:
        reading.notes.remark(f"replaced the vectors in {listed(names, 3)}")
    if options.vector in names:
        return reading
    others = schema.text_name, *(n for n in schema.further_vectors if n != options.vector)
    fields = [field for field in fields if field.name not in others]
    stated = schema.vector_name if schema.vector_name in schema.columns else None
    asked = replace(options, vector=options.vector or stated)
    try:
        old, reason = choose_vector(fields, asked, reading.notes) if fields else ((), "")
    except NoVectors:
        return reading
    names = [field.name for field in old]
    if not old or reason == "the only numbers" or not (asked.vector or _are_evident(old)):
        return reading

    def without(batch: Batch) -> Batch:
        return replace(batch, columns={n: c for n, c in batch.columns.items() if n not in names})

    reading.notes.remark(f"replaced the vectors in {listed(names, 3)}")
    return reading.with_batches(
        map(without, reading.batches),
        columns=tuple(name for name in schema.columns if name not in names),
        column_types={n: kind for n, kind in schema.column_types.items() if n not in names},
        vector_name=names[0] if len(names) == 1 else None,
    )


def _nested_vectors(path: Path, cells: list[Any], asked: str | None) -> Iterator[Path]:
    """As `doc.embedding`, which would stay behind as a part of its object."""
    objects = [cell for cell in cells if type(cell) is dict]
    for name in dict.fromkeys(name for one in objects for name in one if type(name) is str):
        field = Field.of_cells((*path, name), [one.get(name) for one in objects])
        if field.kind not in LISTS:
            yield from _nested_vectors(field.path, field.present, asked)
        elif field.name == asked or (
            vector_name((name,)) is VectorName.USUAL and len(field.present[0]) >= _FEWEST_UNNAMED
        ):
            yield field.path


def _emptied(cell: Any, path: Path) -> Any:
    """The field stays, as null, so that the object keeps its type."""
    if not path or type(cell) is not dict or path[0] not in cell:
        return cell if path else None
    return cell | {path[0]: _emptied(cell[path[0]], path[1:])}


def _without(reading: Reading, path: Path) -> Reading:
    def without(batch: Batch) -> Batch:
        if (column := batch.columns.get(path[0])) is None:
            return batch
        cells = [_emptied(cell, path[1:]) for cell in values_of(column)]
        return replace(batch, columns={**batch.columns, path[0]: cells})

    return reading.with_batches(map(without, reading.batches))


def _are_evident(fields: tuple[Field, ...]) -> bool:
    first = fields[0]
    width = len(first.present[0]) if first.kind in LISTS and first.present else len(fields)
    counts_from_zero = len(fields) > 1 and first.name.endswith("0")  # as questions and years do not
    return (
        vector_name(first.path) >= VectorName.LIKE or width >= _FEWEST_UNNAMED or counts_from_zero
    )
