"""Parking rows on disk, for what must see the last of them before it passes on the first."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

import numpy as np

from vecconv.core.batch import Batch, Schema


@dataclass(frozen=True)
class Spool:
    schema: Schema
    _file: IO[bytes]
    _sizes: list[int]

    def __iter__(self) -> Iterator[Batch]:
        self._file.seek(0)
        for size in self._sizes:
            # Safe to unpickle: the file has no name, and only `spool` writes it.
            keys, columns, scales, finite = pickle.load(self._file)
            vectors = np.empty((size, self.schema.dim), self.schema.dtype)
            self._file.readinto(vectors.view(np.uint8).data)  # type: ignore[attr-defined]
            yield Batch(vectors, keys, columns, scales, finite)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def spool(schema: Schema, batches: Iterable[Batch], folder: Path | None) -> Spool:
    """`folder` is the output's, which has room for it; the temporary folder may be in memory."""
    with ExitStack() as stack:
        file, sizes = stack.enter_context(tempfile.TemporaryFile(dir=folder)), []
        for batch in batches:
            others = batch.keys, batch.columns, batch.scales, batch.known_finite
            pickle.dump(others, file, pickle.HIGHEST_PROTOCOL)
            file.write(batch.vectors.view(np.uint8).data)
            sizes.append(len(batch))
        file.flush()
        stack.pop_all()
    return Spool(replace(schema, rows=sum(sizes), rows_certain=True), file, sizes)
