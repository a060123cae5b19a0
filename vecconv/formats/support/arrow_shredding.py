"""Columns of JSON's types by the kernel: from Python's cells to Arrow, and from Arrow to text.

Each function gives None for what the kernel does not take, which is left to the caller's rules.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.kernels import active
from vecconv.kernels.interface import Bytes, CellKind, Shredded

_DEEPEST = 32
_BUILT = {
    "null": CellKind.NULL,
    "bool": CellKind.BOOLEAN,
    "int64": CellKind.INTEGER,
    "double": CellKind.DOUBLE,
    "string": CellKind.TEXT,
}
_NUMBERS = {"float": "f4", "double": "f8", "int64": "i8"} | {
    name: name for name in ("int8", "int16", "int32", "uint8", "uint16", "uint32")
}


class _NotTaken(Exception):
    pass


def fitting_array(cells: list[Any], kind: Any) -> Any:
    """The Arrow array, if every cell fits the type as it is."""
    try:
        shredded = active.kernel.shred_cells(cells, _like(kind))
        return None if shredded is None else _array(Shredded(*shredded), kind)
    except _NotTaken:
        return None


def printed_cells(array: Any) -> tuple[bytes, ...] | None:
    """Each cell of an Arrow array as JSON."""
    try:
        shredded = _shredded(array)
    except (_NotTaken, pyarrow().ArrowException):
        return None
    return active.kernel.print_cells(shredded)


def utf8_cells(array: Any) -> tuple[Array, Bytes] | None:
    """The sizes of an Arrow array's texts, and all their bytes. It takes no nulls."""
    kind = {"string": "i4", "large_string": "i8"}.get(str(array.type))
    if not (kind and len(array)) or array.null_count:
        return None
    _, ends, text = array.buffers()
    offsets = np.frombuffer(ends, kind, array.offset + len(array) + 1)[array.offset :]
    return np.diff(offsets), memoryview(text or b"")[offsets[0] : offsets[-1]]


@lru_cache(256)
def _like(kind: Any, name: str = "", depth: int = 0) -> Shredded:
    types = pyarrow().types
    if depth <= _DEEPEST and (types.is_list(kind) or types.is_struct(kind)):
        children = tuple(_like(field.type, field.name, depth + 1) for field in _fields(kind))
        own = CellKind.LIST if types.is_list(kind) else CellKind.OBJECT
        return Shredded(own, name.encode(), children)
    if str(kind) not in _BUILT:
        raise _NotTaken
    return Shredded(_BUILT[str(kind)], name.encode())


def _fields(kind: Any) -> list[Any]:
    fields = [kind.field(number) for number in range(kind.num_fields)]
    if len({field.name for field in fields}) < len(fields):
        raise _NotTaken
    return fields


def _array(column: Shredded, kind: Any) -> Any:
    pa, rows = pyarrow(), len(column.valid)
    if column.kind == CellKind.NULL:
        return pa.nulls(rows)
    buffers: list[Any] = []
    if column.kind in (CellKind.TEXT, CellKind.LIST):
        offsets = np.frombuffer(bytes(8) + column.ends, np.int64)
        if offsets[-1] >= 1 << 31:
            raise _NotTaken
        buffers.append(offsets.astype(np.int32))
    if column.kind < CellKind.LIST:
        buffers.append(_packed(column.data) if column.kind == CellKind.BOOLEAN else column.data)
    valid = pa.py_buffer(_packed(column.valid)) if 0 in column.valid else None
    children = [_array(Shredded(*c), kind.field(n).type) for n, c in enumerate(column.children)]
    return pa.Array.from_buffers(
        kind, rows, [valid, *map(pa.py_buffer, buffers)], children=children or None
    )


def _packed(flags: Any) -> Array:
    return np.packbits(np.frombuffer(flags, np.uint8), bitorder="little")


def _shredded(array: Any, name: str = "", depth: int = 0) -> Shredded:
    kind, types, start, rows = array.type, pyarrow().types, array.offset, len(array)
    if not rows or types.is_null(kind):
        return Shredded(CellKind.NULL, name.encode(), valid=bytes(rows))
    if types.is_dictionary(kind):
        return _shredded(array.dictionary_decode(), name, depth)
    buffers, spelled = array.buffers(), "" if kind.num_fields else str(kind)

    def numbers(dtype: str, extra: int = 0) -> Array:
        return np.frombuffer(buffers[1], dtype, start + rows + extra)[start:]

    def flags(buffer: Any) -> bytes:
        packed = np.frombuffer(buffer, np.uint8)[start // 8 : (start + rows + 7) // 8]
        return np.unpackbits(packed, bitorder="little")[start % 8 :][:rows].tobytes()

    def column(own: CellKind, **parts: Any) -> Shredded:
        valid = flags(buffers[0]) if array.null_count else b"\1" * rows
        return Shredded(own, name.encode(), valid=valid, **parts)

    if spelled == "bool":
        return column(CellKind.BOOLEAN, data=flags(buffers[1]))
    if spelled in _NUMBERS:
        own, wide = (CellKind.DOUBLE, "f8") if types.is_floating(kind) else (CellKind.INTEGER, "i8")
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return column(own, data=numbers(_NUMBERS[spelled]).astype(wide))
    if types.is_struct(kind) and depth <= _DEEPEST:
        named = enumerate(field.name for field in _fields(kind))
        fields = tuple(_shredded(array.field(n), field, depth + 1) for n, field in named)
        return column(CellKind.OBJECT, children=fields)
    is_text, is_large = spelled in ("string", "large_string"), spelled == "large_string"
    is_large |= types.is_large_list(kind)
    if not (is_text or is_large or types.is_list(kind)) or depth > _DEEPEST:
        raise _NotTaken
    offsets = numbers("i8" if is_large else "i4", 1).astype(np.int64)
    first, last, ends = int(offsets[0]), int(offsets[-1]), offsets[1:] - offsets[0]
    if is_text:
        array.validate(full=True)  # for UTF-8; on a parent, it would read beyond the slice
        return column(CellKind.TEXT, ends=ends, data=memoryview(buffers[2] or b"")[first:last])
    items = _shredded(array.values[first:last], "", depth + 1)
    return column(CellKind.LIST, ends=ends, children=(items,))
