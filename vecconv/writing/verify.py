"""Reading an output back, and comparing it with what its writer was given."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.numeric.dtypes import cast, holds_exactly
from vecconv.numeric.quantize import dequantize
from vecconv.reading.one_file import open_reading
from vecconv.reading.sidecars import with_key_file
from vecconv.writing.target import Target


class Fingerprint:
    """Hashes of a table's keys and values, which do not depend on how it is cut into batches."""

    def __init__(self, schema: Schema, has_keys: bool) -> None:
        self.schema, self.has_keys, self.rows = schema, has_keys, 0
        exact = schema.scaled or holds_exactly(np.dtype(np.float32), schema.dtype)
        self.dtype = np.dtype(np.float32 if exact else np.float64)
        self._keys, self._values = xxh3_128(), xxh3_128()

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.add(batch)
            yield batch

    def add(self, batch: Batch) -> None:
        self.rows += len(batch)
        if self.has_keys and batch.keys:
            # No UTF-8 has the byte 0xFF.
            self._keys.update(b"\xff".join(map(str.encode, batch.keys)) + b"\xff")
        values = batch.vectors if batch.scales is None else dequantize(batch.vectors, batch.scales)
        values = cast(values, self.dtype)
        if not batch.known_finite and (nan := np.isnan(values)).any():
            values = np.where(nan, self.dtype.type("nan"), values)  # text keeps no NaN's payload
        self._values.update(values.data)

    def facts(self) -> dict[str, object]:
        return {
            "row count": self.rows,
            "keys": self._keys.digest(),
            "values": self._values.digest(),
        }


def verify(written: Path, key_file: Path | None, given: Fingerprint, target: Target) -> None:
    schema, names = given.schema, target.options
    options = ReadOptions(
        dtype=given.dtype,
        keys_file=key_file,
        has_header=False if names.header is False else None,
        key=names.key_name if "key" in target.format.options else None,
        vector=names.vector_name if "vector" in target.format.options else None,
    )
    found, quiet = Fingerprint(schema, given.has_keys), Notes(target.name, quiet=True)
    failure = f"{target.name}: --verify failed, so nothing was written"
    try:
        opened = open_reading(written, target.format.name, options, quiet, target.filename)
        with opened as (_, source, reading):
            for batch in with_key_file(reading, source, options).batches:
                found.add(batch)
    except VecconvError as error:
        raise VecconvError(f"{failure}: {str(error).removeprefix(f'{written}: ')}") from None
    wanted = {"width": schema.dim, "columns": len(schema.columns), **given.facts()}
    read = {"width": reading.schema.dim, "columns": len(reading.schema.columns), **found.facts()}
    if differing := [fact for fact in wanted if wanted[fact] != read[fact]]:
        raise VecconvError(f"{failure}: read back, it differs in its {' and '.join(differing)}")
