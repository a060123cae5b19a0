"""Counting rows ahead of a writer that needs the count first, by parking them on disk."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from vecconv.core.batch import Batch, Schema


@contextmanager
def spool(
    schema: Schema, batches: Iterable[Batch], folder: Path | None
) -> Iterator[tuple[Schema, Iterator[Batch]]]:
    """`folder` is the output's, which has room for it; the temporary folder may be in memory."""
    with tempfile.TemporaryFile(dir=folder) as file:
        sizes = []
        for batch in batches:
            # Safe to unpickle: the file has no name, and only this function writes it.
            pickle.dump((batch.keys, batch.columns, batch.scales), file, pickle.HIGHEST_PROTOCOL)
            file.write(batch.vectors.view(np.uint8).data)
            sizes.append(len(batch))
        file.seek(0)

        def replay() -> Iterator[Batch]:
            for size in sizes:
                keys, columns, scales = pickle.load(file)
                vectors = np.empty((size, schema.dim), schema.dtype)
                file.readinto(vectors.view(np.uint8).data)
                yield Batch(vectors, keys, columns, scales)

        yield replace(schema, rows=sum(sizes), rows_certain=True), replay()
