"""Reading a collection back before the commit. A database may give its rows in any order."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import KEY_NAME, Array, Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.store import Store, Transaction
from vecconv.core.temporary import temporary_file
from vecconv.numeric.dtypes import cast
from vecconv.reading.database import read_collection
from vecconv.writing.database.unique_keys import KeySet, key_hashes
from vecconv.writing.row_hashes import NULL_HASH, byte_hashes, cell_hashes, paired
from vecconv.writing.target import Target
from vecconv.writing.verify import not_read_back


class _Sums:
    """For each fact, the sum of its hashes in all rows. Each is tied to its row's key."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # `cell_hashes` takes text and integers as they are, which a plugin's store need not.
        self._is_plugin = not store.stored_cell.__module__.startswith("vecconv.")
        self.facts: Counter[str] = Counter()

    def add(self, batch: Batch, vectors: Array | None) -> None:
        values = np.empty(0, np.uint64) if vectors is None else byte_hashes(vectors.view(np.uint8))
        # Without keys, a row is known by its vector.
        rows = byte_hashes(map(str.encode, batch.keys)) if batch.keys else values
        self.facts["row count"] += len(batch)
        self._sum("keys", rows if batch.keys else rows[:0])
        self._sum("values", paired(rows[: len(values)], values))
        for name, column in batch.columns.items():
            own = [*map(self._store.stored_cell, values_of(column))] if self._is_plugin else column
            cells = cell_hashes(own, self._store)
            self._sum(f"column {show(name, 200)}", paired(rows, cells)[cells != NULL_HASH])

    def _sum(self, fact: str, hashes: Array) -> None:
        self.facts[fact] = (self.facts[fact] + int(hashes.sum())) % 2**64


class SpooledVectors:
    """Values that may differ a little cannot be hashed, so they wait on disk."""

    def __init__(self, context: Context) -> None:
        self._file, self._first = context.enter(temporary_file(context.scratch)), np.empty((1, 0))

    def add(self, vectors: Array) -> None:
        self._file.write(vectors.data)
        self._first = vectors[:1].copy()

    def take(self, rows: Array) -> Array:
        block = np.empty((len(rows), self._first.shape[1]), self._first.dtype)
        for values, row in zip(block, rows.tolist(), strict=True):
            self._file.seek(row * values.nbytes, os.SEEK_SET)
            self._file.readinto(values.data)
        return block


def are_close(found: Array, expected: Array, tolerance: float) -> Array:
    """For each row, whether no value is further off than that share of its largest."""
    expected = expected.astype(np.float64)
    room = tolerance * np.abs(expected).max(axis=1, keepdims=True)
    return np.asarray((np.abs(found - expected) <= room).all(axis=1))


class Verifier:
    def __init__(self, schema: Schema, store: Store, location: Location, context: Context) -> None:
        self._schema, self._store, self._metric = schema, store, schema.metric or "cosine"
        self._given, self._columns = _Sums(store), set(schema.columns)
        self._tolerance = store.tolerance(self._metric, location)
        self._close = CloseVectors(schema, store, location, context)
        self.not_verified: tuple[str, ...] = ()
        self._spool = SpooledVectors(context) if self._tolerance else None
        self._hashes: list[Array] = [np.empty(0, np.int64)]

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._columns.update(batch.columns)
            self._close.add(batch)
            if self._spool:
                self._spool.add(batch.vectors)
                self._hashes.append(key_hashes(batch.keys or []))
            stored = self._store.stored_vectors(batch.vectors, self._metric)
            self._given.add(batch, None if self._spool else stored)
            yield batch

    def check(self, transaction: Transaction, keys: KeySet, target: Target) -> float:
        """The largest error that was measured. It raises one for any other difference."""
        failure = f"{target.name}: --verify failed, so nothing was written"
        found, largest = _Sums(self._store), 0.0
        order = (hashes := np.concatenate(self._hashes)).argsort()
        try:
            for batch in self._read_back(transaction, keys, target):
                vectors = cast(batch.vectors, self._schema.dtype)
                found.add(self._close.as_given(batch), None if self._spool else vectors)
                if self._spool:
                    at = hashes.searchsorted(key_hashes(batch.keys or []), sorter=order)
                    given = self._spool.take(order.take(at, mode="clip"))
                    stored = self._store.stored_vectors(given, self._metric)
                    found.facts["values"] += not are_close(vectors, stored, self._tolerance).all()
                    largest = max(largest, float(np.abs(vectors.astype("f8") - given).max()))
        except VecconvError as error:
            cause = str(error).removeprefix(f"{target.name}: ")
            raise VecconvError(f"{failure}: {cause}") from None
        wanted, read = self._given.facts, found.facts
        if differing := [fact for fact in {**wanted, **read} if wanted[fact] != read[fact]]:
            raise VecconvError(f"{failure}: read back, it differs in its {' and '.join(differing)}")
        return largest

    def _read_back(self, transaction: Transaction, keys: KeySet, target: Target) -> Iterator[Batch]:
        schema, understood, appends = self._schema, self._store.options, target.options.append
        has_own_ids = target.format.takes_late_columns and schema.key_name == KEY_NAME
        options = ReadOptions(
            key=(schema.key_name or "") if "key" in understood and not has_own_ids else None,
            vector=schema.vector_name if "vector" in understood else None,
            on_bad_row="skip" if appends else "error",  # older rows are not ours to judge
        )
        quiet = Context(Notes(target.name, quiet=True))
        with read_collection(transaction.read_back, target.location, options, quiet) as (_, stored):
            if stored.schema.dim != schema.dim:
                raise VecconvError("read back, it differs in its width")
            self.not_verified = not_read_back(schema, stored.schema)
            for batch in stored.batches:
                # A table's column that was not given may have a default, or be generated.
                if appends or not self._store.takes_late_columns:
                    own = {n: c for n, c in batch.columns.items() if n in self._columns}
                    batch = Batch(batch.vectors, batch.keys, own)
                if appends and batch.keys:
                    batch = batch.filter(keys.has(key_hashes(batch.keys)))
                if len(batch):
                    yield batch


class CloseVectors:
    """Further vectors that a store may alter a little. They wait on disk to be compared."""

    def __init__(self, schema: Schema, store: Store, location: Location, context: Context) -> None:
        dense = {n: its for n, its in store.own_vectors(schema).items() if its.kind != "sparse"}
        tolerances = {n: store.tolerance(its.metric or "", location) for n, its in dense.items()}
        self._tolerances = {name: room for name, room in tolerances.items() if room}
        self._file: Any = self._tolerances and context.enter(temporary_file(context.scratch))
        self._places: dict[int, int] = {}

    def add(self, batch: Batch) -> Batch:
        for name in self._tolerances.keys() & batch.columns.keys():
            for key, cell in zip(batch.keys or (), batch.columns[name], strict=True):
                if cell is not None:
                    self._places[hash((name, key))] = self._file.tell()
                    np.save(self._file, np.array(cell, np.float32))
        return batch

    def as_given(self, batch: Batch) -> Batch:
        """With the given vector in the place of each that is close to it."""
        columns = dict(batch.columns)
        for name in self._tolerances.keys() & columns.keys():
            pairs = zip(batch.keys or (), columns[name], strict=True)
            columns[name] = [self._as_given(name, key, cell) for key, cell in pairs]
        return replace(batch, columns=columns)

    def _as_given(self, name: str, key: str, cell: Any) -> Any:
        if (place := self._places.get(hash((name, key)))) is None:
            return cell
        self._file.seek(place)
        given = np.load(self._file)
        room = self._tolerances[name] * np.abs(given).max(axis=-1, keepdims=True)
        is_close = np.shape(cell) == given.shape and (np.abs(given - cell) <= room).all()
        return given.tolist() if is_close else cell
