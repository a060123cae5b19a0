"""NumPy's arrays and PyTorch's tensors, rebuilt from their bytes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.formats.pickled.values import Blob, Name, as_bytes
from vecconv.formats.support.dense.rows import as_bytes as memory_of
from vecconv.formats.support.stored_array import Stored, item_kind
from vecconv.numeric.dtypes import dtype_named

_TYPE_CODE = re.compile(r"[biufcSUVOMm][0-9]{1,8}")
_TIME_UNIT = re.compile(r"[YMWDhms]|[mun]s")
_MAX_AXES = 64
_WASTED_BYTES = 1 << 14
"""Reading past this many costs about as much as another read."""


class PickledType:
    """A NumPy dtype. Only its code reaches NumPy, so a structured one is plain bytes."""

    __slots__ = ("dtype",)

    def __init__(self, code: Any) -> None:
        if isinstance(code, Name) and code.path == "ml_dtypes.bfloat16":
            self.dtype = dtype_named("bfloat16")
        elif isinstance(code, str) and _TYPE_CODE.fullmatch(code):
            self.dtype = np.dtype("O" if code[0] == "O" else code)
        else:
            self.dtype = np.dtype("V")

    def set_state(self, state: tuple[Any, ...]) -> None:
        if self.dtype.kind in "Mm":
            unit, count = state[8][1][:2]
            unit = as_bytes(unit).decode()
            is_usual = _TIME_UNIT.fullmatch(unit) and type(count) is int and count == 1
            self.dtype = np.dtype(f"{self.dtype.kind}8[{unit}]" if is_usual else "V")
        if state[1] in ("<", ">") and self.dtype.kind != "V":
            self.dtype = self.dtype.newbyteorder(state[1])


@dataclass(eq=False, slots=True, repr=False)
class Strided:
    """An array. Its values stay in the file; an array of objects has them as a flat list."""

    dtype: DType = field(default=np.dtype("V"))
    shape: tuple[int, ...] = (0,)
    strides: tuple[int, ...] = (0,)
    """In bytes, or for objects in items."""
    data: Blob | bytes | list[Any] = b""
    start: int = 0

    def fill(self, dtype: DType, shape: Sequence[int], by_columns: bool, data: Any) -> "Strided":
        """Takes data that has exactly one value for each place."""
        self.dtype, self.shape = dtype, _sizes(shape)
        is_objects = type(data) is list
        if is_objects != dtype.hasobject and dtype.kind != "V":
            raise ValueError("an array's values do not have its type")
        self.data = data if is_objects or isinstance(data, Blob) else as_bytes(data)
        step, strides = 1 if is_objects else dtype.itemsize, []
        # NumPy lists objects by rows, whatever their order in memory.
        by_columns = by_columns and not is_objects
        for size in self.shape if by_columns else self.shape[::-1]:
            strides.append(step)
            step *= size
        self.strides = tuple(strides if by_columns else strides[::-1])
        if step != self._held and dtype.kind != "V":
            raise ValueError(f"an array of shape {self.shape} needs {step:,}, not {self._held:,}")
        return self

    def viewed(self, start: int, shape: Sequence[int], strides: Sequence[int]) -> "Strided":
        """Another array over the same data. `start` and `strides` count values."""
        size = self.dtype.itemsize
        (start,), shape, strides = _sizes([start]), _sizes(shape), _sizes(strides)
        strides = tuple(stride * size for stride in strides)
        view = replace(self, start=self.start + start * size, shape=shape, strides=strides)
        if len(shape) != len(strides) or (all(shape) and view.start + view.span > self._held):
            raise ValueError(f"a tensor of shape {shape} reaches past the end of its storage")
        return view

    @property
    def _held(self) -> int:
        return self.data.size if isinstance(self.data, Blob) else len(self.data)

    @property
    def span(self) -> int:
        """The bytes from its first value to the end of its last."""
        steps = zip(self.shape, self.strides, strict=True)
        return self.dtype.itemsize + sum((size - 1) * stride for size, stride in steps)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * max(self.dtype.itemsize, 1)

    @property
    def stored(self) -> Stored:
        return Stored(self.shape, self.dtype.name, item_kind(self.dtype))

    def with_axes(self, axes: Sequence[int]) -> "Strided":
        """Its axes in that order. Any that are left out must have one item."""
        shape, strides = (tuple(each[a] for a in axes) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def part(self, index: int, count: int | None = None) -> "Strided":
        """One item along the first axis, or `count` of them."""
        start = self.start + index * self.strides[0]
        if count is None:
            return Strided(self.dtype, self.shape[1:], self.strides[1:], self.data, start)
        return Strided(self.dtype, (count, *self.shape[1:]), self.strides, self.data, start)

    def objects(self) -> Any:
        """An array of objects as nested lists."""
        assert isinstance(self.data, list)
        if not self.shape:
            return self.data[self.start]
        if len(self.shape) > 1:
            return [self.part(index).objects() for index in range(self.shape[0])]
        step = self.strides[0] or 1
        return self.data[self.start : self.start + self.shape[0] * step : step]

    def read(self) -> Array:
        self.read_into(values := np.empty(self.shape, self.dtype.newbyteorder("=")))
        return values

    def read_into(self, out: Array) -> None:
        data = self.data
        if not out.nbytes:
            return
        if not isinstance(data, Blob):
            assert isinstance(data, bytes)
            out[...] = np.ndarray(self.shape, self.dtype, data, self.start, self.strides)
        elif out.strides == self.strides and out.dtype == self.dtype and out.flags.c_contiguous:
            data.read_into(self.start, memory_of(out))
        elif (span := self.span) <= 2 * out.nbytes + _WASTED_BYTES:
            data.read_into(self.start, (raw := np.empty(span, np.uint8)).data)
            out[...] = np.ndarray(self.shape, self.dtype, raw, 0, self.strides)
        else:
            self._read_in_pieces(out)

    def _read_in_pieces(self, out: Array) -> None:
        """Along the axis whose items lie furthest apart."""
        axes = sorted(range(out.ndim), key=lambda a: -self.strides[a] * (self.shape[a] > 1))
        turned, out = self.with_axes(axes), out.transpose(axes)
        pieces = np.empty(out.shape, self.dtype)
        for index in range(len(out)):
            turned.part(index).read_into(pieces[index, ...])
        out[...] = pieces


def _sizes(values: Sequence[int]) -> tuple[int, ...]:
    if len(values) > _MAX_AXES:
        raise ValueError("an array has too many axes")
    for value in values:
        if type(value) is not int or not 0 <= value < 1 << 56:
            raise ValueError("an array has a size, a stride or an offset that cannot be")
    return tuple(values)
