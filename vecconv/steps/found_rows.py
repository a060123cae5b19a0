"""The rows that `--select` looks for, gathered as the table goes by."""

from collections.abc import Iterable, Iterator

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.column import Column, concat_columns, for_many_takes, take
from vecconv.core.reading import Reading


class FoundRows:
    """A slot for each key that is looked for. The last, which -1 names, stays zero and null."""

    def __init__(self, reading: Reading, keys: Iterable[str], duplicates: str | None) -> None:
        self._schema, self._notes, self._duplicates = reading.schema, reading.notes, duplicates
        self._slots = {key: slot for slot, key in enumerate(dict.fromkeys(keys))}
        count = len(self._slots) + 1
        self._filled = np.zeros(count, bool)
        self._vectors = np.zeros((count, self._schema.dim), self._schema.dtype)
        self._scales = np.zeros(count, np.float32) if self._schema.scaled else None
        self._source_rows = np.full(count, -1)
        # Columns are kept in the order in which they came, after a row of nulls.
        self._parts: list[tuple[int, dict[str, Column]]] = [(1, {})]
        self._places, self._taken = np.zeros(count, np.int64), 1

    def masks(self, batches: Iterator[Batch]) -> Iterator[Array]:
        for batch in batches:
            yield np.fromiter(map(self._slots.__contains__, batch.keys or ()), bool, len(batch))

    def take_from(self, batch: Batch) -> None:
        rows_by_slot: dict[int, int] = {}
        for row, slot in enumerate(map(self._slots.get, batch.keys or ())):
            if slot is not None and (not self._filled[slot] or self._replaces(batch, row)):
                rows_by_slot[slot], self._filled[slot] = row, True
        taken, slots = batch.take(list(rows_by_slot.values())), list(rows_by_slot)
        self._vectors[slots], self._source_rows[slots] = taken.vectors, taken.source_rows
        if self._scales is not None:
            self._scales[slots] = taken.scales
        self._places[slots] = np.arange(self._taken, self._taken + len(slots))
        self._taken += len(slots)
        self._parts.append((len(slots), dict(taken.columns)))

    def put(self, vectors: dict[str, Array]) -> None:
        for key, vector in vectors.items():
            self._vectors[self._slots[key]], self._filled[self._slots[key]] = vector, True

    def slots_of(self, keys: list[str]) -> Array:
        slots = np.fromiter(map(self._slots.__getitem__, keys), np.int64, len(keys))
        return np.where(self._filled[slots], slots, -1)

    def in_order(self, keys: list[str], slots: Array) -> Iterator[Batch]:
        columns = {name: for_many_takes(c) for name, c in concat_columns(self._parts).items()}
        self._parts, step = [], self._schema.batch_rows
        for start in range(0, len(keys), step):
            here = slots[start : start + step]
            batch = Batch(
                self._vectors[here],
                keys[start : start + step],
                {name: take(column, self._places[here]) for name, column in columns.items()},
                None if self._scales is None else self._scales[here],
                source_rows=self._source_rows[here],
            )
            yield batch if self._taken > 1 or columns else batch.with_columns_of(self._schema)

    def _replaces(self, batch: Batch, row: int) -> bool:
        if self._duplicates == "error":
            problem = "duplicate of an earlier row; --duplicates first or last says which to select"
            raise self._notes.error(problem, batch.place(row))
        which = "last" if self._duplicates in ("last", "update") else "first"
        self._notes.tally(f"duplicate keys, the {which} being selected", batch.place(row))
        return which == "last"
