"""Runs of regular rows: the kernel converts their values, and takes the other cells out.

A run gives what `RowReader` would, column by column. If one of its rows might be a bad row or
worth a warning, the whole run is left to `RowReader`.
"""

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.rows import RowReader
from vecconv.formats.delimited.syntax import Cells
from vecconv.formats.support.chunk_parser import Parsed
from vecconv.kernels import active
from vecconv.kernels.interface import CellLayout
from vecconv.streams.text import utf8_errors


class DelimitedRunReader:
    """Workers share it, so it keeps no state."""

    def __init__(self, reader: RowReader, options: ReadOptions) -> None:
        self._reader, self._errors, layout = reader, utf8_errors(options), reader.layout
        self._cells = CellLayout(
            reader.dialect.separator, reader.point, reader.before, reader.after, layout.in_one_cell
        )
        is_plain_list = layout.in_one_cell and reader.point == b"."
        self._applies = (reader.side_by_side or is_plain_list) and not reader.spelling.is_packed
        # A header's line is kept without the blanks at its end, and TABs among them are cells.
        line = reader.spelling.header.line if reader.spelling.header else b""
        lacking = len(layout.names) - len(reader.dialect.cells(line))
        self._header_row = line + reader.dialect.separator * lacking + b"\n"

    def read(self, data: memoryview, parsed: Parsed, outer: list[Cells]) -> tuple[int, int, bool]:
        """The run's rows and bytes, and whether they were added to `parsed` and `outer`."""
        if not self._applies:
            return 0, 0, True
        out = parsed.block[parsed.rows :]
        rows, used, raw, ordinary = active.kernel.read_cells(
            data, out, self._cells, self._reader.exact
        )
        if not rows:
            return 0, 0, True
        try:
            parts, step = active.kernel.decode_cells(raw, self._errors), 2 * len(outer)
        except UnicodeError:
            return rows, used, False
        found = [Cells(parts[at + 1 :: step], parts[at::step]) for at in range(0, step, 2)]
        if self._has_header(data[:used], out[:rows]) or not self._are_regular(found, len(raw)):
            return rows, used, False
        for column, more in zip(outer, found, strict=True):
            column.add(*more)
        parsed.rows += rows
        parsed.ordinary &= ordinary
        return rows, used, True

    def _has_header(self, text: memoryview, rows: Array) -> bool:
        """Whether the header may be among the rows, as names can be numbers."""
        if (header := self._reader.spelling.header) is None:
            return False
        names = np.empty_like(rows[:1])
        if not active.kernel.read_cells(self._header_row, names, self._cells)[0]:
            return False
        return bool(
            (rows[:, -1] == names[0, -1]).any() or np.isnan(names[0, -1])
        ) and header.line in bytes(text)

    def _are_regular(self, found: list[Cells], size: int) -> bool:
        reader = self._reader
        if reader.key_at is not None:
            keys = found[reader.key_at].texts
            if size > MAX_KEY_BYTES and not self._are_short(keys):
                return False
            if reader.spelling.ids and not all(keys):
                return False
        return not any(any(found[at].texts) for at in reader.unused_at)

    def _are_short(self, keys: list[str]) -> bool:
        """Ignoring bytes that are not UTF-8 would hide their number."""
        return self._errors != "ignore" and 4 * max(map(len, keys)) <= MAX_KEY_BYTES
