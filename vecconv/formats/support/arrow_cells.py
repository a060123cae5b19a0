"""Vectors in a binary or a string column: as bytes, base64 or hex, or as a list in text."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from vecconv.cells.numbers import INTEGER, values_problem
from vecconv.cells.packed import settle_packing
from vecconv.core.batch import Array
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_layout import Layout
from vecconv.formats.support.arrow_paths import ArrowInput, is_text, is_whole, stored
from vecconv.kernels import active

_LIST = re.compile(rb"\s*(?:\[+([^][]*)\]+|\{([^{}]*)\}|\(([^()]*)\))\s*")
_BARE_LIST = re.compile(rb"\s*[-+.\d][-+.\deE]*[,\s]+[-+.,\deE\s]+")
_DECIMAL_COMMA = re.compile(rb"\d,\d.*,\s|,\s.*\d,\d", re.DOTALL)


def first_cells(table: ArrowInput, layout: Layout, notes: Notes) -> list[Any]:
    """The first few that are neither null nor empty."""
    cells: list[Any] = []
    for piece in layout.places[layout.vector[0]].pieces(table):
        cells += filter(None, piece.to_pylist())
        if len(cells) >= 16:
            break
    if not cells:
        raise notes.error(f"the column {show(layout.vector[0])} is empty, or null in every row")
    return cells


def is_list_as_text(cells: Sequence[Any]) -> bool:
    """JSON may be kept in a binary column too."""
    raw = [cell.encode() if isinstance(cell, str) else cell for cell in cells]
    lists = (
        text.isascii() and (_LIST.fullmatch(text) or _BARE_LIST.fullmatch(text)) for text in raw
    )
    return 2 * sum(map(bool, lists)) > len(raw)


class PackedCells:
    def __init__(
        self,
        table: ArrowInput,
        layout: Layout,
        cells: list[Any],
        options: ReadOptions,
        notes: Notes,
    ) -> None:
        self._place = layout.places[name := layout.vector[0]]
        self._packing = settle_packing(name, cells, _beside(table, layout), options, notes)
        self.dim, self.dtype = self._packing.dim, self._packing.dtype

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        rows = []
        for row, cell in enumerate(stored(self._place.column(table)).to_pylist()):
            if cell is None:
                faults.setdefault(row, f"expected {counted(self.dim, 'value')}, found null")
            elif row not in faults:
                try:
                    rows.append(self._packing.row(cell))
                except ValueError as error:
                    faults[row] = str(error)
        return self._packing.matrix(b"".join(rows))


def _beside(table: ArrowInput, layout: Layout) -> dict[str, Any]:
    """The metadata, and the first values of columns that may state a type or a width."""
    vector = layout.places[layout.vector[0]]
    found: dict[str, Any] = {}
    for name, text in {**(table.fields.metadata or {}), **(vector.field.metadata or {})}.items():
        is_count = text.isdigit() and len(text) < 20
        found[name.decode(errors="replace")] = (
            int(text) if is_count else text.decode(errors="replace")
        )
    for name, place in layout.places.items():
        may_state = re.search("type|dim|size", name, re.IGNORECASE) and place.numbers is None
        if may_state and (is_text(place.kind) or is_whole(place.kind)):
            found[name] = next((p[0].as_py() for p in place.pieces(table) if len(p)), None)
    return found


class TextCells:
    def __init__(self, layout: Layout, cells: list[Any], options: ReadOptions) -> None:
        self._place = layout.places[layout.vector[0]]
        rows = [_fields(_inside(cell)) for cell in cells]
        self.dim = Counter(map(len, rows)).most_common(1)[0][0]
        # float32 would round integers above 2^24.
        is_wide = all(INTEGER.fullmatch(field) for fields in rows for field in fields)
        self.dtype = np.dtype("f8" if is_wide or str(options.dtype) == "float64" else "f4")

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        block, count = np.empty((len(table), self.dim), self.dtype), 0
        for row, cell in enumerate(stored(self._place.column(table)).to_pylist()):
            if row not in faults and (problem := self._parse(cell, block[count])):
                faults[row] = problem
            count += row not in faults
        return block[:count]

    def _parse(self, cell: str | bytes | None, out: Array) -> str | None:
        """Why the cell is no vector, if it is not."""
        if cell is None:
            return f"expected {counted(self.dim, 'value')}, found null"
        text = _inside(cell)
        if 0 < text.count(b", ") < text.count(b",") and _DECIMAL_COMMA.search(text):
            return f"the list {show(text)} seems to have decimal commas; save it with points"
        if active.kernel.parse_values(text, out, b"," if b"," in text else b" ", b"."):
            return None
        return values_problem(_fields(text), self.dim, self.dtype)


def _inside(cell: str | bytes) -> bytes:
    raw = cell.encode() if isinstance(cell, str) else cell
    return (found[found.lastindex or 0] if (found := _LIST.fullmatch(raw)) else raw).strip()


def _fields(text: bytes) -> list[bytes]:
    return [field.strip() for field in text.split(b"," if b"," in text else None)]
