"""A table that has an array for each row."""

from collections import Counter, deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import counted, listed, show
from vecconv.core.reading import Reading
from vecconv.formats.support.array_nodes import SAMPLED, ArrayFile
from vecconv.formats.support.stored_array import matrix_shape
from vecconv.roles.fields import Field
from vecconv.roles.table_fields import NestedField

_MOST_BATCH_ROWS = 2048


class ArrayPerKey:
    """Each array is a row, and the attributes that they all have are columns."""

    def __init__(self, file: ArrayFile, names: list[str]) -> None:
        self._file, self._names, arrays = file, names, file.arrays
        kinds = Counter(map(arrays.__getitem__, names))
        widths: Counter[int] = Counter()
        for array, count in kinds.items():
            widths[array.shape[-1] if array.table_shape[:-1] == (1,) else 0] += count
        self._dim, count = widths.most_common(1)[0]
        if 2 * count <= len(names) or not self._dim:
            some = ", ".join(f"{show(name, 100)} {arrays[name].shape}" for name in names[:5])
            raise file.source.error(f"its arrays differ in length, so they are no table: {some}")
        self._kinds = {a for a in kinds if a.table_shape == (1, self._dim) and not a.refusal}
        self._good = [name for name in names if arrays[name] in self._kinds]
        first = (self._good or names)[0]
        matrix_shape(file.source, arrays[first], f"the array {show(first)}")
        self._attributes = [
            name
            for name in arrays[first].attributes
            if all(name in a.attributes for a in self._kinds)
        ]
        rest = {n for a in self._kinds for n in a.attributes}.difference(self._attributes)
        if rest and file.options.kept_columns is None:
            raise file.source.error(
                f"only some rows have the attributes {listed(sorted(rest))}; leave them out with "
                f"--keep {show(','.join(self._attributes), 200)}"
            )
        # The attributes come with the values, and wait here for their batch.
        self._waiting = [deque[Any]() for _ in self._attributes]
        self.faults = {
            row: f"it {array.refusal}"
            if array.refusal
            else f"expected {counted(self._dim, 'value')}, found shape {array.shape}"
            for row, name in enumerate(names if len(self._good) < len(names) else ())
            if (array := arrays[name]) not in self._kinds
        }

    @property
    def fields(self) -> list[NestedField]:
        few = self._good[: SAMPLED * bool(self._attributes)]
        sample = [own for _, own in self._file.small_arrays(few, self._attributes)] if few else []
        found = []
        for place, name in enumerate(self._attributes):
            seen = Field.of_cells((name,), [own[place] for own in sample])
            cells = partial(_drained, self._waiting[place])
            found.append(NestedField(seen.path, seen.kind, seen.first_cells, cells=cells))
        return found

    def reading(self) -> Reading:
        dtype = np.result_type(*(array.type_name for array in self._kinds))
        schema = Schema(self._dim, dtype, False, len(self._good))
        return Reading(schema, self._batches(schema))

    def _batches(self, schema: Schema) -> Iterator[Batch]:
        source, limit, total = self._file.source, self._file.options.limit, len(self._names)
        total = total if limit is None else min(total, limit + len(self.faults))
        found = self._file.small_arrays(self._good, self._attributes)
        lacking = [None] * len(self._attributes)
        for start in range(0, total, step := min(source.batch_rows(schema), _MOST_BATCH_ROWS)):
            block = source.allocate((min(step, total - start), schema.dim), schema.dtype)
            for waiting in self._waiting:
                waiting.clear()
            for row, out in enumerate(block, start):
                values, own = (out, lacking) if row in self.faults else next(found)
                out[:] = values.reshape(-1)
                for waiting, cell in zip(self._waiting, own, strict=True):
                    waiting.append(cell)
            source.progress = (start + len(block)) / total
            yield Batch(block)


def _drained(waiting: deque[Any]) -> Iterator[Any]:
    while True:
        yield waiting.popleft()
