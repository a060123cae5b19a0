"""Taking each row to another space."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.description import BEFORE_MAP, MODEL
from vecconv.core.errors import VecconvError, show
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.space_map import SpaceMap
from vecconv.streams.inputs import open_source

if TYPE_CHECKING:
    from vecconv.formats.map_file import Spaces


@dataclass(frozen=True)
class Map(Step):
    location: Location
    flag = "--map"

    def __reduce__(self) -> tuple[Any, ...]:
        # Each worker reads the weights for itself, and has another working directory.
        return Map, (self.location.absolute(),)

    @cached_property
    def _stored(self) -> tuple[SpaceMap, "Spaces"]:
        from vecconv.formats.map_file import read_map  # hashlib would slow every start

        with open_source(self.location) as source:
            return read_map(source)

    def reads(self) -> list[Location]:
        return [self.location]

    def check_files(self) -> None:
        _ = self._stored

    def check(self, schema: Schema, name: str) -> Schema:
        space_map, (model, target_model, _) = self._stored
        takes, gives = space_map.dims
        if schema.dim != takes:
            own, maps = f"have {schema.dim} values", f"{takes} to {gives}"
            is_reversed = schema.dim == gives
        elif model and schema.model and model != schema.model:
            own = f"are of the model {show(schema.model, 200)}"
            maps = f"those of {show(model, 200)}"
            is_reversed = schema.model == target_model
        else:
            return replace(schema, dim=gives)
        remedy = "fit one with this table's model as SRC"
        if is_reversed:
            remedy = "for the other direction, fit one with SRC and DST swapped"
        raise VecconvError(
            f"{name}: its rows {own}, but {self.location.name} maps {maps}; {remedy}"
        )

    def apply(self, reading: Reading, context: Context) -> Reading:
        space_map, (_, model, metric) = self._stored
        reading = mapped(reading, space_map)
        metadata = {**reading.schema.metadata, **({MODEL: model} if model else {})}
        return reading.with_batches(reading.batches, metadata=metadata, metric=metric)


def mapped(reading: Reading, space_map: SpaceMap) -> Reading:
    from vecconv.formats.map_file import map_step

    # In float64: float32 sums would round differently with the size of a batch and the BLAS.
    wide, dtype = space_map.astype(np.float64), np.dtype(np.float64)
    # Any entry may describe the old space, as `model` does, or still matter, as a licence does.
    entries = reading.schema.metadata_after(map_step(space_map))
    metadata = {BEFORE_MAP + name: value for name, value in entries.items()}
    # A batch of narrow rows would grow with the map, so it is cut first.
    count = replace(reading.schema, dim=wide.widest, dtype=dtype).batch_rows
    pieces = (
        batch.take(slice(at, at + count))
        for batch in reading.batches
        for at in range(0, len(batch), count)
    )
    batches = (replace(p, vectors=wide.apply(p.vectors), known_finite=False) for p in pieces)
    return reading.with_batches(batches, dim=wide.dims[1], dtype=dtype, metadata=metadata)
