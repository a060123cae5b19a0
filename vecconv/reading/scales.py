"""Applying the marks in a table's metadata, such as int8's scale, and multiplying by scales."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vecconv.core.column import Column, values_of
from vecconv.core.description import JSON_MARK
from vecconv.core.notes import Notes
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.numeric.quantize import dequantize


def unscaled(reading: Reading) -> Reading:
    if not reading.schema.scaled:
        return reading
    applied = (
        replace(b, vectors=dequantize(b.vectors, b.scales), scales=None, known_finite=False)
        for b in reading.batches
    )
    return reading.with_batches(applied, dtype=np.dtype(np.float32), scaled=False)


def with_marks_applied(reading: Reading, source: Source) -> Reading:
    """The reading of a file or a database. --verify compares what is stored, so it has none."""
    return reading if source.written_as is not None else marked(reading, source.notes)


def _with_json_cells(reading: Reading) -> Reading:
    """Columns that were written as text, since no one type held them, get their values back."""
    if JSON_MARK not in (schema := reading.schema).metadata:
        return reading
    from vecconv.formats.support.encoded_cells import json_or_text

    metadata = dict(schema.metadata)
    listed = json_or_text(metadata.pop(JSON_MARK))
    names = [name for name in schema.columns if type(listed) is list and name in listed]

    def restored(columns: Mapping[str, Column]) -> dict[str, Column]:
        own = (name for name in names if name in columns)
        return {**columns, **{n: list(map(json_or_text, values_of(columns[n]))) for n in own}}

    def view(access: Access) -> View:
        assert reading.view is not None
        return replace(found := reading.view(access), columns=restored(found.columns))

    batches = (replace(batch, columns=restored(batch.columns)) for batch in reading.batches)
    types = {name: kind for name, kind in schema.column_types.items() if name not in names}
    own = reading.with_batches(batches, metadata=metadata, column_types=types)
    return replace(own, view=reading.view and view)


def marked(reading: Reading, notes: Notes) -> Reading:
    """With the marks taken out of its metadata, and a scale for the table given to each row."""
    try:
        schema = reading.schema.with_marks_read()
    except ValueError as error:
        raise notes.error(str(error)) from None
    reading = _with_json_cells(replace(reading, schema=replace(schema, scale=None)))
    if schema.scale is None or schema.dtype != np.int8 or schema.scaled:
        return reading
    factor = np.float32(schema.scale)

    def view(access: Access) -> View:
        assert reading.view is not None
        found = reading.view(access)
        return replace(found, scales=np.broadcast_to(factor, len(found.vectors)))

    batches = (replace(batch, scales=np.full(len(batch), factor)) for batch in reading.batches)
    return replace(reading.with_batches(batches, scaled=True), view=reading.view and view)
