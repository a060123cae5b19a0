"""`--bytes-as` for a matrix of uint8, and `--width` for a source whose rows have one width."""

from dataclasses import replace

import numpy as np

from vecconv.cells.packed import Packing, named_type
from vecconv.core.errors import UsageError
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading


def as_asked(reading: Reading, options: ReadOptions) -> Reading:
    schema, format, stored = reading.schema, reading.origin.format, named_type(options)
    if stored is not None and schema.dtype == np.uint8 != stored:
        dim, rest = divmod(schema.dim, stored.itemsize)
        if rest:
            raise reading.notes.error(
                f"its rows have {schema.dim:,} bytes, which is no whole number of {stored.name}"
            )
        packing = Packing("bytes", stored, dim)
        batches = (
            replace(batch, vectors=packing.matrix(batch.vectors.tobytes()), known_finite=False)
            for batch in reading.batches
        )
        reading = reading.with_batches(batches, dim=dim, dtype=packing.dtype, bits=None)
        reading = replace(reading, view=None)
    elif stored is not None and format and schema.dtype.name != stored.name:
        options.refuse_unused(format.name, format.options)
    if options.refuses_unused and options.width not in (None, reading.schema.width):
        raise UsageError(
            f"{reading.notes.name}: its rows have {reading.schema.width:,} values, but --width is "
            f"{options.width:,}"
        )
    return reading
