"""A table that was found in a pickle, as batches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import Column, take
from vecconv.core.errors import show
from vecconv.core.limits import MAX_DIM
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.pickled.checksums import verified, verify
from vecconv.formats.pickled.fields import fields_of
from vecconv.formats.pickled.keys import Keys, as_keys
from vecconv.formats.pickled.tables import Contents
from vecconv.formats.pickled.values import Blob, Budget
from vecconv.formats.pickled.vector_choice import choose_vectors
from vecconv.formats.pickled.vectors import Matrix, RowVectors
from vecconv.formats.support.dense.batches import checked_reading
from vecconv.formats.support.dense.layout import Dense


def read_table(content: Any, budget: Budget, options: ReadOptions, kind: str) -> Reading:
    """`kind` is what the format calls its named parts."""
    source = budget.source
    asked = [name for name in (options.key, options.vector) if name]
    found = Contents(budget, asked, wants_keys=options.key != "")
    found.gather(content)
    if not found.tables:
        found.as_one_row(content)
    choice = choose_vectors(source, found, options, kind)
    vectors = choice.vectors(budget)
    fields = fields_of(choice, found, options, kind)
    keys = None if fields.keys is None else as_keys(fields.keys, options, budget)
    reading = labelled(source, values_of(source, vectors, options), keys, fields.columns, options)
    is_wide, is_named = len(choice.fields) > 1, not choice.name.isdigit()
    return reading.with_batches(
        reading.batches,
        key_name=fields.key_name
        if choice.table.has_names and not (fields.key_name or "").isdigit()
        else None,
        vector_name=choice.name or None if is_named and not is_wide else None,
        vector_columns=tuple(choice.fields) if is_wide else (),
    )


def values_of(
    source: Source, vectors: Matrix | RowVectors, options: ReadOptions
) -> tuple[Reading, Mapping[int, str]]:
    """Every row, and what is wrong with some. The values of those are left unset."""
    if not 1 <= vectors.dim <= MAX_DIM:
        raise source.error(f"expected rows of 1 to {MAX_DIM:,} values, found {vectors.dim:,}")
    if isinstance(vectors, Matrix) and (reading := _in_place(source, vectors, options)):
        return reading, {}
    schema = Schema(vectors.dim, vectors.dtype, False, vectors.rows, rows_certain=True)

    def batches() -> Iterator[Batch]:
        for start in range(0, vectors.rows, step := source.batch_rows(schema)):
            block = source.allocate((min(step, vectors.rows - start), schema.dim), schema.dtype)
            vectors.fill(start, block)
            yield Batch(block)

    return Reading(schema, batches()), vectors.problems


def _in_place(source: Source, matrix: Matrix, options: ReadOptions) -> Reading | None:
    """For a matrix that lies in the file as it would in an npy."""
    (array, *more), size = matrix.parts, matrix.dtype.itemsize
    by_rows, by_columns = (matrix.dim * size, size), (size, matrix.rows * size)
    blob = array.data
    if more or type(blob) is not Blob or array.strides not in (by_rows, by_columns):
        return None
    if blob.source is not source:
        return None
    start, is_turned = blob.offset + array.start, array.strides != by_rows
    layout = Dense(start, matrix.rows, matrix.dim, array.dtype, by_columns=is_turned)
    reading = checked_reading(source, layout, options)
    if array.nbytes == blob.size and array.dtype.isnative and not is_turned:
        return replace(reading, batches=verified(blob, reading.batches))

    def batches() -> Iterator[Batch]:
        verify(blob)
        yield from reading.batches

    return replace(reading, batches=batches())


def labelled(
    source: Source,
    values: tuple[Reading, Mapping[int, str]],
    keys: Keys | None,
    columns: Mapping[str, Column],
    options: ReadOptions,
) -> Reading:
    """The rows with their keys and columns, less those that are bad."""
    reading, problems = values[0], {**(keys.problems if keys else {}), **values[1]}
    total, texts = reading.schema.rows or 0, keys.texts if keys else None

    def batches() -> Iterator[Batch]:
        start = good = 0
        for batch in reading.batches:
            rows = slice(start, start := start + len(batch))
            own = {name: take(column, rows) for name, column in columns.items()}
            batch = replace(batch, keys=None if texts is None else texts[rows], columns=own)
            if problems:
                batch = batch.take(list(good_rows(range(rows.start, start), good)))
            good += len(batch)
            source.progress = start / max(total, 1)
            yield batch

    def good_rows(rows: range, good: int) -> Iterable[int]:
        for row in rows:
            if row not in problems:
                good += 1
                yield row - rows.start
            elif options.limit is None or good < options.limit:
                key = f", key {show(texts[row])}" if texts and texts[row] else ""
                skip_or_refuse(source, options, problems[row], f"row {row + 1}{key}", [good])

    def view(access: Access) -> View:
        assert reading.view is not None
        return replace(reading.view(access), keys=texts, columns=columns)

    schema = replace(
        reading.schema,
        rows=total - len(problems),
        has_keys=keys is not None,
        integer_keys=bool(keys and keys.are_integers),
        columns=tuple(columns),
    )
    return Reading(schema, batches(), view=view if reading.view and not problems else None)
