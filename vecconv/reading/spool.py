"""Rows kept on disk, for what must see the last of them before it passes on the first."""

import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import os_errors
from vecconv.core.reading import Reading
from vecconv.core.temporary import temporary_file


@dataclass(frozen=True)
class _Spool:
    schema: Schema
    file: IO[bytes]
    sizes: list[int]

    def __iter__(self) -> Iterator[Batch]:
        self.file.seek(0)
        for size in self.sizes:
            # Safe to unpickle: the file has no name, and only `spooled` writes it.
            batch = pickle.load(self.file)
            vectors = np.empty((size, self.schema.dim), self.schema.dtype)
            self.file.readinto(vectors.view(np.uint8).data)  # type: ignore[attr-defined]
            yield replace(batch, vectors=vectors)


def spooled(reading: Reading, context: Context) -> Reading:
    """The same rows, read to their end now. They are counted, and can be gone through again."""
    sizes = []
    with os_errors(context.notes.name or reading.name, "write its rows to a temporary file"):
        file = context.enter(temporary_file(context.scratch))
        for batch in reading.batches:
            pickle.dump(replace(batch, vectors=np.empty(0)), file, pickle.HIGHEST_PROTOCOL)
            file.write(batch.vectors.view(np.uint8).data)
            sizes.append(len(batch))
        file.flush()
    batches = _Spool(reading.schema, file, sizes)
    return reading.with_batches(batches, rows=sum(sizes), rows_certain=True)


def spooled_bytes(reading: Reading) -> int:
    """The room that the rows from `spooled` take on disk."""
    assert isinstance(reading.batches, _Spool)
    return os.fstat(reading.batches.file.fileno()).st_size
