"""Taking the metadata that describes the values out of the table's own, and acting on it."""

from dataclasses import replace

import numpy as np

from vecconv.core import value_marks
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source


def with_marks_applied(reading: Reading, source: Source) -> Reading:
    """The reading of a file or a database. --verify compares what is stored, so it has none."""
    return reading if source.written_as is not None else marked(reading, source.notes)


def marked(reading: Reading, notes: Notes) -> Reading:
    """Other tools pass metadata on, so a mark holds only while the values have its type."""
    schema, metadata = reading.schema, dict(reading.schema.metadata)
    bits, scale = metadata.pop(value_marks.BITS, ""), metadata.pop(value_marks.SCALE, "")
    if not (bits or scale):
        return reading
    count = int(bits) if bits.isascii() and bits.isdigit() and len(bits) < 9 else None
    reading = reading.with_batches(reading.batches, metadata=metadata, bits=count or schema.bits)
    if not scale or schema.dtype != np.int8 or schema.scaled:
        return reading
    try:
        with np.errstate(over="ignore"):
            factor = np.float32(scale)
    except ValueError:
        factor = np.float32("nan")
    if not np.isfinite(factor):
        raise notes.error(f"expected a number as {value_marks.SCALE}, found {show(scale)}")

    def view(access: Access) -> View:
        assert reading.view is not None
        found = reading.view(access)
        return replace(found, scales=np.broadcast_to(factor, len(found.vectors)))

    batches = (replace(batch, scales=np.full(len(batch), factor)) for batch in reading.batches)
    return replace(reading.with_batches(batches, scaled=True), view=reading.view and view)
