"""The values of a table in a pickle: an array, columns of numbers, or a vector for each row."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.core.errors import counted
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.checksums import verify
from vecconv.formats.pickled.values import Blob, Budget, Floats, described
from vecconv.formats.support.named_arrays import NUMBERS
from vecconv.numeric.dtypes import dtype_named

SAMPLED = 64
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_SCALARS = {float: _FLOAT64, int: _INT64} | {
    dtype_named(name).type: dtype_named(name) for name in NUMBERS if "float" in name
}


def sample(items: Any) -> list[Any]:
    """The first that are not missing."""
    present = (item for item in islice(items, 1 << 16) if not is_missing(item))
    return list(islice(present, SAMPLED))


def is_missing(value: Any) -> bool:
    """pandas marks a missing cell with NaN."""
    return value is None or (type(value) is float and value != value)


def is_number(value: Any) -> bool:
    return type(value) in _SCALARS


def numbers_in(value: Any) -> Sequence[Any] | Strided | None:
    """The values of a vector, which may be wrapped as a batch of one."""
    if type(value) in (list, tuple) and len(value) == 1 and not is_number(value[0]):
        value = value[0]
    if type(value) is Strided:
        if not value.shape or any(size != 1 for size in value.shape[:-1]):
            return None
        value = value.with_axes([len(value.shape) - 1]) if len(value.shape) > 1 else value
        if not value.dtype.hasobject:
            return value if value.dtype.kind in "fiuV" else None
        return value if _are_numbers(value.part(0, min(value.shape[0], 8)).objects()) else None
    items = value.items if type(value) is Floats else value
    return items if type(items) in (list, tuple, array) and _are_numbers(items[:8]) else None


def _are_numbers(head: Sequence[Any]) -> bool:
    """A null or a word among them makes it a bad row, not something else."""
    others = [item for item in head if not is_number(item)]
    return 2 * len(others) < len(head) and all(isinstance(item, str | None) for item in others)


def is_vector(value: Any) -> bool:
    return numbers_in(value) is not None


def width_of(value: Any) -> int | None:
    """None if it is no vector."""
    return None if (numbers := numbers_in(value)) is None else _width(numbers)


def is_matrix(value: Any) -> bool:
    """It has several vectors."""
    if type(value) is Strided:
        if len(value.shape) != 1:
            return bool(value.shape) and not is_vector(value) and value.dtype.kind not in "US"
        value = value.dtype.hasobject and value.part(0, min(value.shape[0], 2)).objects()
    return type(value) in (list, tuple) and len(value) > 1 and all(map(is_vector, value[:2]))


def mostly(test: Any, items: Sequence[Any]) -> bool:
    return bool(items) and 4 * sum(map(bool, map(test, items))) >= 3 * len(items)


def common_type(types: set[DType]) -> DType:
    if len(types) == 1:
        return dtype_named(types.pop().name)
    return np.result_type(*(np.float32 if kind.name == "bfloat16" else kind for kind in types))


@dataclass
class Matrix:
    """Arrays of two axes, side by side."""

    parts: list[Strided]

    @classmethod
    def of_columns(cls, columns: Sequence[Strided]) -> "Matrix":
        """Those that lie evenly spaced in one array are read together."""
        parts: list[Strided] = []
        for column in columns:
            last = parts[-1] if parts else None
            if last and (last.data, last.dtype) == (column.data, column.dtype):
                step, rest = divmod(column.start - last.start, width := last.shape[1])
                is_even = not rest and step > 0 and (width == 1 or step == last.strides[1])
                if is_even and last.strides[0] == column.strides[0]:
                    last.shape, last.strides = (last.shape[0], width + 1), (last.strides[0], step)
                    continue
            parts.append(replace(column, shape=(*column.shape, 1), strides=(*column.strides, 0)))
        return cls(parts)

    def __post_init__(self) -> None:
        self.rows, self.dim = self.parts[0].shape[0], sum(part.shape[1] for part in self.parts)
        self.dtype = common_type({part.dtype for part in self.parts})
        self.problems: dict[int, str] = {}

    def fill(self, start: int, block: Array) -> None:
        left = 0
        for part in self.parts:
            _verify(part)
            part.part(start, len(block)).read_into(block[:, left : left + part.shape[1]])
            left += part.shape[1]


class RowVectors:
    def __init__(self, cells: Sequence[Any], budget: Budget) -> None:
        self.rows, self._cells = len(cells), list(map(numbers_in, cells))
        widths = Counter(_width(cell) for cell in sample(self._cells))
        self.dim = widths.most_common(1)[0][0] if widths else 0
        self.problems: dict[int, str] = {}
        types: set[DType] = set()
        for row, numbers in enumerate(self._cells):
            if numbers is None:
                self.problems[row] = f"expected a vector, found {_shown(cells[row])}"
            elif (width := _width(numbers)) != self.dim:
                self.problems[row] = f"expected {counted(self.dim, 'value')}, found {width:,}"
            else:
                budget.spend(width)
                if type(numbers) is Strided and numbers.dtype.hasobject:
                    numbers = self._cells[row] = numbers.objects()
                if isinstance(found := _types_in(numbers), str):
                    self.problems[row] = found
                else:
                    types |= found
        self.dtype = common_type(types or {_FLOAT64})

    def fill(self, start: int, block: Array) -> None:
        for row, out in enumerate(block, start):
            if row in self.problems:
                continue
            if type(numbers := self._cells[row]) is Strided:
                _verify(numbers)
                numbers.read_into(out)
            else:
                out[:] = numbers


def _verify(array: Strided) -> None:
    if type(array.data) is Blob:
        verify(array.data)


def _width(numbers: Any) -> int:
    return int(numbers.shape[0]) if type(numbers) is Strided else len(numbers)


def _shown(value: Any) -> str:
    return f"an array of shape {value.shape}" if type(value) is Strided else described(value)


def _types_in(numbers: Any) -> set[DType] | str:
    """Or why they are no vector."""
    if type(numbers) is array:
        return {_FLOAT64}
    if type(numbers) is Strided:
        is_known = numbers.dtype.char in "fde" or numbers.dtype.name in NUMBERS
        return {numbers.dtype} if is_known else f"values of type {numbers.dtype.name} are not read"
    kinds = set(map(type, numbers))
    if not kinds <= _SCALARS.keys():
        return f"expected a number, found {described(next(n for n in numbers if not is_number(n)))}"
    if int in kinds:
        limit = 1 << (63 if len(kinds) == 1 else 53)
        if any(type(number) is int and not -limit <= number < limit for number in numbers):
            return "an integer is too large to be kept exactly"
    return {_SCALARS[kind] for kind in kinds}
