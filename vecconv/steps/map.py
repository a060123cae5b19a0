"""Taking each row to another space."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.notes import Notes
from vecconv.core.step_options import StepOptions
from vecconv.numeric.space_map import SpaceMap
from vecconv.streams.inputs import input_name, open_source

_BEFORE_MAP = "before_map."


def load_map(options: StepOptions, notes: Notes) -> SpaceMap | None:
    if options.map is None:
        return None
    from vecconv.formats.map_file import read_map  # hashlib would slow every start

    with open_source(options.map, notes.about(input_name(options.map))) as source:
        return read_map(source)


def refuse_other_width(
    schema: Schema, space_map: SpaceMap, options: StepOptions, notes: Notes
) -> None:
    (takes, gives), name = space_map.dims, input_name(options.map or "")
    if schema.dim != takes:
        remedy = "fit one with this table's model as SRC"
        if schema.dim == gives:
            remedy = "for the other direction, fit one with SRC and DST swapped"
        raise VecconvError(
            f"{notes.name}: its rows have {schema.dim} values, but {name} maps {takes} to {gives}; "
            + remedy
        )
    if options.dim is not None and options.dim > gives:
        raise UsageError(f"--dim {options.dim} is more than the {gives} that {name} gives")


def mapped(
    schema: Schema, batches: Iterable[Batch], space_map: SpaceMap
) -> tuple[Schema, Iterator[Batch]]:
    """In float64: float32 sums would round differently with the size of a batch and the BLAS."""
    wide = space_map.astype(np.float64)
    # Any entry may describe the old space, as `model` does, or still matter, as a licence does.
    metadata = {_BEFORE_MAP + name: value for name, value in schema.metadata.items()}
    schema = replace(schema, dim=wide.dims[1], dtype=np.dtype(np.float64), metadata=metadata)
    # A batch of narrow rows would grow with the map, so it is cut first.
    count = replace(schema, dim=wide.widest).batch_rows
    pieces = (b.take(slice(at, at + count)) for b in batches for at in range(0, len(b), count))
    return schema, (replace(p, vectors=wide.apply(p.vectors), known_finite=False) for p in pieces)
