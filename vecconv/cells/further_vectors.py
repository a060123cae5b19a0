"""The cells of a column that has vectors too. A row that lacks its vector has a null.

A dense one is a list of floats, and a multi-vector a list of those. A sparse one is a struct of
`indices`, which count from 0 and ascend, and `values`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.core.column import ArrowColumn, arrow_view
from vecconv.core.description import VectorColumn


class Vector(NamedTuple):
    values: Array
    """Two-dimensional for a multi-vector."""
    indices: Array | None = None


def vector_of(cell: Any, column: VectorColumn, dtype: Any = np.float32) -> Vector | None:
    """A ValueError says what was expected."""
    if cell is None:
        return None
    try:
        with np.errstate(over="ignore"):
            if column.kind == "sparse":
                return _sparse(cell, column.dim or 2**32, dtype)
            values = np.asarray(np.frombuffer(cell, "<f4") if type(cell) is bytes else cell, dtype)
        if values.ndim == 1 + (column.kind == "multi") and column.dim in (None, values.shape[-1]):
            return Vector(values)
    except (ValueError, TypeError, KeyError, IndexError):
        pass
    if column.kind == "sparse":
        raise ValueError(f"expected distinct 'indices' below {column.dim or 2**32} and 'values'")
    lists = "lists" if column.kind == "multi" else "a list"
    raise ValueError(f"expected {lists} of {column.dim or 'some'} numbers")


def _sparse(cell: Any, width: int, dtype: Any) -> Vector:
    if isinstance(cell, str):  # pgvector's {1:0.5,3:2}/4, which counts from 1
        pairs = [item.split(":") for item in cell[1 : cell.index("}/")].split(",") if item]
        cell = {"indices": [int(at) - 1 for at, _ in pairs], "values": [v for _, v in pairs]}
    indices, values = np.asarray(cell["indices"]), np.asarray(cell["values"], dtype)
    if indices.shape != (len(values),) or values.ndim != 1:
        raise ValueError
    indices = indices[order := indices.argsort()]
    is_in_range = not len(order) or (indices.dtype.kind in "iu" and 0 <= indices[0] <= indices[-1])
    if not is_in_range or (indices >= width).any() or not np.diff(indices).all():
        raise ValueError
    return Vector(values[order], indices.astype(np.uint32))


def vector_type(column: VectorColumn, dtype: Any = np.float32) -> Any:
    pa = pyarrow()
    values = pa.list_(pa.from_numpy_dtype(dtype))
    if column.kind == "sparse":
        return pa.struct({"indices": pa.list_(pa.uint32()), "values": values})
    return pa.list_(values) if column.kind == "multi" else values


def vector_column(
    vectors: Sequence[Vector | None], column: VectorColumn, dtype: Any = np.float32
) -> ArrowColumn:
    """Of `vector_type`."""
    pa, present = pyarrow(), [vector for vector in vectors if vector]
    is_present = np.array([vector is not None for vector in vectors], bool)
    valid = pa.py_buffer(np.packbits(is_present, bitorder="little"))

    def lists(items: Any, sizes: list[int], valid: Any = None) -> Any:
        offsets = pa.py_buffer(np.cumsum([0, *sizes], dtype=np.int32))
        kind = pa.list_(items.type)
        return pa.Array.from_buffers(kind, len(sizes), [valid, offsets], children=[items])

    def joined(parts: Iterable[Any], of: Any) -> Any:
        return arrow_view(np.concatenate([np.empty(0, of), *parts], axis=None, dtype=of))

    values = joined((vector.values for vector in present), dtype)
    sizes = [len(vector.values) if vector else 0 for vector in vectors]
    if column.kind == "multi":
        values = lists(values, [len(row) for vector in present for row in vector.values])
    if column.kind != "sparse":
        return ArrowColumn(lists(values, sizes, valid))
    parts = [lists(joined((v.indices for v in present), np.uint32), sizes), lists(values, sizes)]
    kind = vector_type(column, dtype)
    return ArrowColumn(pa.Array.from_buffers(kind, len(vectors), [valid], children=parts))
