"""Which rows differ between a stored table and its source, by a digest for each key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, count, repeat
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.column import concat_columns
from vecconv.core.context import Context
from vecconv.core.format import Container
from vecconv.core.reading import Reading
from vecconv.core.report import ChangeCounts
from vecconv.core.store import Changes, Store
from vecconv.reading.spool import spooled
from vecconv.writing.database.verify import SpooledVectors, are_close
from vecconv.writing.row_hashes import byte_hashes, cell_hashes, paired

_MOST_GATHERED = 16  # batches, as their columns may be far larger than their vectors


def with_all_columns(reading: Reading, context: Context) -> Reading:
    """The rows on disk, with the columns that turned up late in their schema and in every batch."""
    names = dict.fromkeys(reading.schema.columns)

    def noted() -> Iterator[Batch]:
        for batch in reading.batches:
            names.update(dict.fromkeys(batch.columns))
            yield batch

    whole = spooled(reading.with_batches(noted()), context)
    schema = replace(whole.schema, columns=tuple(names))
    return replace(whole, schema=schema, batches=(b.with_columns_of(schema) for b in whole.batches))


class Differences:
    """Give it the stored rows, and then the source's. Only the given columns count."""

    def __init__(
        self,
        columns: Sequence[str],
        holder: Container,
        context: Context,
        metric: str = "",
        tolerance: float = 0.0,
    ) -> None:
        self._columns, self._holder, self._context = columns, holder, context
        self._metric, self._tolerance = metric, tolerance
        self._vectors = SpooledVectors(context) if tolerance else None
        self._rows: dict[str, int] = {}
        self._digests: list[Array] = []
        self.stored_rows = 0

    @property
    def repeats(self) -> int:
        """How many of the stored rows have an earlier row's key."""
        return self.stored_rows - len(self._rows)

    def add_stored(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self._add(batch.keys or [], self._digest(batch))
            if self._vectors:
                self._vectors.add(batch.vectors)

    def add_unreadable(self, keys: Iterable[str]) -> None:
        """Last of all: those of these that were not read equal no row."""
        unread = [key for key in keys if key not in self._rows]
        self._add(unread, np.zeros(len(unread), np.uint64))

    def _add(self, keys: list[str], digests: Array) -> None:
        self._rows.update(zip(keys, count(self.stored_rows)))
        self._digests.append(digests)
        self.stored_rows += len(keys)

    def in_stored_spelling(self, batch: Batch, store: Store) -> Batch:
        return store.in_stored_spelling(batch, self._rows)

    def changes(
        self, new: Reading, deletes: bool, as_stored: Callable[[Batch], Batch] = lambda b: b
    ) -> Changes:
        """It reads all of `new`, whose keys are distinct. The rows that differ wait on disk."""
        # The last item stands for every key that is not stored.
        digests = np.concatenate([*self._digests, np.zeros(1, np.uint64)])
        is_gone, are_new = np.ones(len(digests), bool), list[Array]()

        def differing() -> Iterator[Batch]:
            for batch in new.batches:
                found = map(self._rows.get, batch.keys or (), repeat(-1))
                rows = np.fromiter(found, np.int64, len(batch))
                is_gone[rows] = False
                if (differs := ~self._are_same(as_stored(batch), rows, digests[rows])).any():
                    are_new.append(rows[differs] < 0)
                    yield batch.filter(differs)

        def chosen(is_new: bool) -> Iterator[Batch]:
            wanted = [own == is_new for own in are_new]
            pairs = zip(spool.batches, wanted, strict=True) if any(map(np.any, wanted)) else ()
            parts = (batch.filter(own) for batch, own in pairs if own.any())
            return _gathered(parts, new.schema.batch_rows)

        spool = spooled(new.with_batches(differing()), self._context)
        gone = is_gone[list(self._rows.values()) if self.repeats else slice(-1)]
        deleted = list(compress(self._rows, gone.tolist())) if deletes else []
        if deleted and len(deleted) == len(self._rows) and not are_new:
            raise self._context.notes.error(
                "the source gives no rows, so --sync would delete them all; to do that, use --force"
            )
        added = sum(int(own.sum()) for own in are_new)
        self._context.changes = ChangeCounts(added, sum(map(len, are_new)) - added, len(deleted))
        return Changes(chosen(True), chosen(False), deleted, is_whole=deletes)

    def _are_same(self, batch: Batch, rows: Array, digests: Array) -> Array:
        if isinstance(self._holder, Store):
            batch = replace(batch, vectors=self._holder.stored_vectors(batch.vectors, self._metric))
        same: Array = (rows >= 0) & (self._digest(batch) == digests)
        if self._vectors and same.any():
            stored = self._vectors.take(rows[same])
            same[same.copy()] = are_close(stored, batch.vectors[same], self._tolerance)
        return same

    def _digest(self, batch: Batch) -> Array:
        digests = np.zeros(len(batch), np.uint64) if self._vectors else byte_hashes(batch.vectors)
        if batch.scales is not None:
            digests = paired(digests, batch.scales.view(np.uint32))
        for name in self._columns:
            column = batch.columns.get(name, [None] * len(batch))
            digests = paired(digests, cell_hashes(column, self._holder))
        return digests


def _gathered(batches: Iterator[Batch], rows: int) -> Iterator[Batch]:
    """Few rows are left of each batch, and a store may spend a statement on each."""
    for first in batches:
        parts, size = [first], len(first)
        while size < rows and len(parts) < _MOST_GATHERED and (more := next(batches, None)):
            parts.append(more)
            size += len(more)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("vectors", "scales", "source_rows")
            if getattr(first, name) is not None
        }
        keys = [key for part in parts for key in part.keys or ()]
        yield Batch(keys=keys, columns=concat_columns((len(p), p.columns) for p in parts), **arrays)
