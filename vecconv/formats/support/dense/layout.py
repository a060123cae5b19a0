"""Where a matrix lies in a file, and whether the file's size bears its header out."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from vecconv.core.batch import DType
from vecconv.core.errors import counted
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.numeric.dtypes import dtype_named

Explain = Callable[[int, bytes], str | None]


@dataclass(frozen=True)
class Dense:
    offset: int
    rows: int
    dim: int
    stored: DType
    """The type of the values, in the file's byte order."""
    by_columns: bool = False
    width_first: bool = False
    """Each row starts with its width as an int32."""
    after: int | None = None
    """In a container, the bytes that follow the matrix. None: more rows could follow it."""
    explain: Explain | None = None
    """The cause of a wrong size, from the bytes past `offset` and the first ones too many."""
    is_known_surplus: Callable[[int, bytes], bool] | None = None
    """Whether the bytes too many, by the file's size and their start, belong in such a file."""

    @property
    def dtype(self) -> DType:
        return dtype_named(self.stored.name)

    @property
    def lead(self) -> int:
        return 4 if self.width_first else 0

    @property
    def stride(self) -> int:
        return self.lead + self.dim * self.stored.itemsize

    @property
    def end(self) -> int:
        return self.offset + self.rows * self.stride

    @property
    def file_size(self) -> int:
        return self.end + (self.after or 0)

    def place(self, row: int) -> str:
        return f"row {row + 1} (byte {self.offset + row * self.stride})"


def little_endian(name: str) -> DType:
    dtype = dtype_named(name)
    return dtype if sys.byteorder == "little" else dtype.newbyteorder("<")


def is_believable(promised_bytes: int, source: Source) -> bool:
    """Whether to set memory aside for packed or piped data before it has been seen."""
    return promised_bytes <= max(64 << 20, 16 * (source.size or source.stored.size or 0))


def rows_present(
    source: Source, layout: Dense, size: int, surplus: bytes, options: ReadOptions
) -> int:
    """The rows to read from `size` bytes, where `surplus` is the start of any bytes too many."""
    if size == layout.file_size:
        return layout.rows
    if layout.is_known_surplus and layout.is_known_surplus(size, surplus):
        return layout.rows
    cause = layout.explain(size - layout.offset, surplus) if layout.explain else None
    if size < layout.file_size:
        return _rows_of_cut_file(source, layout, size, cause, options)
    extra = size - layout.file_size
    promise = f"the header promises {counted(layout.rows, 'row')}"
    # A stream's surplus is measured only once it has gone by.
    can_grow = layout.after is None and not layout.by_columns and source.size is not None
    if can_grow and not cause and extra % layout.stride == 0:
        rows = layout.rows + extra // layout.stride
        source.notes.warn(f"{promise}, but the file has {rows:,}; all were read")
        return rows
    problem = f"{promise}, but the file goes on for {counted(extra, 'byte')} past its end"
    if not options.ignore_count:
        cause = cause or "its header is wrong, or it was altered, as by a transfer in text mode"
        raise source.error(
            f"{problem}; {cause}. --ignore-count reads the promised rows only",
            f"byte {layout.file_size}",
        )
    source.notes.warn(f"{problem}, which were not read" + (f"; {cause}" if cause else ""))
    return layout.rows


def _rows_of_cut_file(
    source: Source, layout: Dense, size: int, cause: str | None, options: ReadOptions
) -> int:
    rows, partial = divmod(min(max(size, layout.offset), layout.end) - layout.offset, layout.stride)
    sizes = f"expected {layout.file_size:,} bytes, found {size:,}"
    if layout.by_columns and rows < layout.rows:
        raise source.error(f"{sizes}; it is cut short, and stored by columns, so no row is whole")
    if options.limit is not None and options.limit <= rows and not cause:
        return rows
    if not options.ignore_count:
        counts = f"the header promises {counted(layout.rows, 'row')}, but the file has {rows:,}"
        problem = f"{counts} ({sizes})" if rows < layout.rows else sizes
        raise source.error(
            f"{problem}; {cause or 'it is cut short'}. --ignore-count reads what is there",
            layout.place(rows) if rows < layout.rows else f"byte {size}",
        )
    if partial or cause:
        problem = cause or "the file ends inside this row, which was left out"
        source.notes.warn(f"{layout.place(rows)}: {problem}")
    return rows
