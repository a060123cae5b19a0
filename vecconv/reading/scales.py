"""Giving int8 rows their scales, and multiplying by them."""

from dataclasses import replace

import numpy as np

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


def marked(reading: Reading, notes: Notes) -> Reading:
    """With the marks taken out of its metadata, and a scale for the table given to each row."""
    try:
        schema = reading.schema.with_marks_read()
    except ValueError as error:
        raise notes.error(str(error)) from None
    reading = replace(reading, schema=replace(schema, scale=None))
    if schema.scale is None or schema.dtype != np.int8 or schema.scaled:
        return reading
    factor = np.float32(schema.scale)

    def view(access: Access) -> View:
        assert reading.view is not None
        found = reading.view(access)
        return replace(found, scales=np.broadcast_to(factor, len(found.vectors)))

    batches = (replace(batch, scales=np.full(len(batch), factor)) for batch in reading.batches)
    return replace(reading.with_batches(batches, scaled=True), view=reading.view and view)
