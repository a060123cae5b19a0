"""Vectors in SQLite's cells: as bytes, or as JSON lists."""

import re
from collections import Counter
from typing import Any

import numpy as np
import orjson

from vecconv.cells.numbers import values_problem
from vecconv.cells.packed import Packing, settle_packing
from vecconv.core.batch import Array
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_cells import is_list_as_text
from vecconv.kernels import active
from vecconv.stores.sqlite.catalog import Table

_VEC0_TYPES = {"float": "<f4", "f32": "<f4", "float32": "<f4", "int8": "i1", "i8": "i1"}
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


class Packed:
    def __init__(self, packing: Packing) -> None:
        self._packing, self.dim, self.dtype = packing, packing.dim, packing.dtype

    def read(self, cells: tuple[Any, ...], faults: dict[int, str]) -> Array:
        """The matrix of the rows without a fault. Its own faults are added to those given."""
        size = self.dim * self.dtype.itemsize
        if not faults and set(map(type, cells)) == {bytes} and set(map(len, cells)) == {size}:
            return self._packing.matrix(b"".join(cells))
        rows = []
        for row, cell in enumerate(cells):
            try:
                if row not in faults:
                    rows.append(self._packing.row(_text_or_bytes(cell, self.dim)))
            except ValueError as error:
                faults[row] = str(error)
        return self._packing.matrix(b"".join(rows))

    def cells(self, vectors: Array) -> list[Any]:
        if self._packing.encoding != "bytes":
            raise ValueError(f"rows are not appended to vectors in {self._packing.encoding}")
        return list(map(bytes, vectors.astype(self._packing.stored, copy=False)))


class Bits(Packed):
    """sqlite-vec counts a byte's bits from the lowest, as `vec_quantize_binary` shows."""

    def read(self, cells: tuple[Any, ...], faults: dict[int, str]) -> Array:
        return _MIRRORED.take(super().read(cells, faults))

    def cells(self, vectors: Array) -> list[Any]:
        return super().cells(_MIRRORED.take(vectors))


class Listed:
    def __init__(self, dim: int, options: ReadOptions) -> None:
        self.dim = dim
        self.dtype = np.dtype("f8" if str(options.dtype) == "float64" else "f4")

    def read(self, cells: tuple[Any, ...], faults: dict[int, str]) -> Array:
        block, count = np.empty((len(cells), self.dim), self.dtype), 0
        for row, cell in enumerate(cells):
            try:
                text = _inside(_text_or_bytes(cell, self.dim))
                if not active.kernel.parse_values(text, block[count], b",", b"."):
                    fields = [field.strip() for field in text.split(b",") if text]
                    raise ValueError(values_problem(fields, self.dim, self.dtype))
            except ValueError as error:
                faults.setdefault(row, str(error))
            count += row not in faults
        return block[:count]

    def cells(self, vectors: Array) -> list[Any]:
        if not np.isfinite(vectors).all():
            raise ValueError("its vectors are JSON, which cannot hold NaN or infinity")
        return [orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY).decode() for row in vectors]


def vectors_in(
    table: Table, name: str, sample: dict[str, list[Any]], options: ReadOptions, notes: Notes
) -> Packed | Listed:
    if name in table.widths:
        if (stored := _VEC0_TYPES.get(table.types[name])) is None:
            return Bits(Packing("bytes", np.dtype(np.uint8), table.widths[name] // 8))
        return Packed(Packing("bytes", np.dtype(stored), table.widths[name]))
    if not (cells := [cell for cell in sample[name] if cell and isinstance(cell, str | bytes)]):
        raise notes.error(f"the column {show(name)} has neither bytes nor lists in its first rows")
    if is_list_as_text(cells):
        widths = Counter(_inside(cell).count(b",") + 1 for cell in cells)
        return Listed(widths.most_common(1)[0][0], options)
    beside = {column: values[0] for column, values in sample.items() if values}
    return Packed(settle_packing(name, cells, beside, options, notes))


def vectors_for(declared: str, dim: int, options: ReadOptions) -> Packed | Listed:
    """For a column that has no values yet. libSQL's type states the width."""
    if re.search("char|clob|text|json", declared):
        return Listed(dim, options)
    stated = re.fullmatch(r"f32_blob\s*\((\d+)\)", declared)
    return Packed(Packing("bytes", np.dtype("<f4"), int(stated[1]) if stated else dim))


def _text_or_bytes(cell: Any, dim: int) -> str | bytes:
    if not isinstance(cell, str | bytes):
        raise ValueError(
            f"expected {counted(dim, 'value')}, found {'null' if cell is None else cell}"
        )
    return cell


def _inside(cell: str | bytes) -> bytes:
    raw = (cell.encode() if isinstance(cell, str) else cell).strip()
    return raw[1:-1].strip() if raw[:1] + raw[-1:] in (b"[]", b"{}", b"()") else raw
