"""Pairing the rows of two tables: by key, or by position where either has none."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import take
from vecconv.core.reading import Reading
from vecconv.reading.collect import collect

_EXAMPLES = 5


@dataclass
class Side:
    rows: int = 0
    unmatched: int = 0
    examples: list[str] = field(default_factory=list)
    keys_are_row_numbers: bool = True
    """So they say no more than a table without keys does."""
    labels: list[str] | None = None
    """Of all the unmatched rows, if a list is put here."""

    def add_unmatched(self, labels: list[str]) -> None:
        if self.labels is not None:
            self.labels += labels
        self.unmatched += len(labels)
        self.examples += labels[: _EXAMPLES - len(self.examples)]


@dataclass(frozen=True)
class Matched:
    labels: list[str]
    """Keys, or row numbers from 0."""
    first: Batch
    second: Batch


class Matching:
    """Iterate once; the attributes are complete after that.

    While the keys come in the same order, memory is bounded. From where they part, the rest of the
    second table is held. A key's nth row pairs with its nth row in the other table.
    """

    def __init__(self, first: Reading, second: Reading) -> None:
        self.first, self.second = Side(), Side()
        self.same_order = True
        self.by_key = first.schema.has_keys and second.schema.has_keys
        self._inputs = first, second

    def __iter__(self) -> Iterator[Matched]:
        first, second = self._inputs
        firsts, seconds = self._labelled(first, self.first), self._labelled(second, self.second)
        a, b = next(firsts, None), next(seconds, None)
        while a and b:
            count = min(len(a), len(b))
            head_a, head_b = a.take(slice(count)), b.take(slice(count))
            if self.by_key and head_a.keys != head_b.keys:
                yield from self._by_look_up(chain([a], firsts), chain([b], seconds), second.schema)
                return
            labels = (head_a if first.schema.has_keys else head_b).keys or []
            yield Matched(labels, head_a, head_b)
            a = a.take(slice(count, None)) or next(firsts, None)
            b = b.take(slice(count, None)) or next(seconds, None)
        for side, left, rest in ((self.first, a, firsts), (self.second, b, seconds)):
            for batch in chain([left] if left else [], rest):
                side.add_unmatched(batch.keys or [])

    def _labelled(self, opened: Reading, side: Side) -> Iterator[Batch]:
        for batch in opened.batches:
            numbers = map(str, range(side.rows, side.rows + len(batch)))
            side.rows += len(batch)
            if batch.keys is not None and side.keys_are_row_numbers:
                side.keys_are_row_numbers = batch.keys == list(numbers)
            yield replace(batch, keys=list(numbers)) if batch.keys is None else batch

    def _by_look_up(
        self, firsts: Iterator[Batch], seconds: Iterator[Batch], schema: Schema
    ) -> Iterator[Matched]:
        rest = collect(Reading(replace(schema, rows=None, rows_certain=False), seconds))
        keys = list(rest.keys or ())
        waiting = _Waiting(keys)
        last_row = -1
        for batch in firsts:
            labels = batch.keys or []
            rows = np.fromiter(map(waiting.take, labels), np.int64, len(labels))
            self.first.add_unmatched([labels[i] for i in np.flatnonzero(rows < 0).tolist()])
            if len(found := rows[rows >= 0]):
                self.same_order &= bool((np.diff(found, prepend=last_row) > 0).all())
                last_row, kept = found[-1], batch.filter(rows >= 0)
                columns = {name: take(column, found) for name, column in rest.columns.items()}
                yield Matched(kept.keys or [], kept, Batch(rest.vectors[found], None, columns))
        self.second.add_unmatched([keys[row] for row in waiting.rest()])


class _Waiting:
    """The rows of each key that have no partner yet."""

    def __init__(self, keys: list[str]) -> None:
        self._first: dict[str, int] = {}
        self._later: defaultdict[str, deque[int]] = defaultdict(deque)
        for row, key in enumerate(keys):
            if self._first.setdefault(key, row) != row:
                self._later[key].append(row)

    def take(self, key: str) -> int:
        row = self._first.pop(key, -1)
        return later.popleft() if row < 0 and (later := self._later.get(key)) else row

    def rest(self) -> list[int]:
        return sorted(chain(self._first.values(), *self._later.values()))
