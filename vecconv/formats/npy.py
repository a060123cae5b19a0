"""NumPy's .npy: a magic number, a header that NumPy itself parses, and one array."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib import format as numpy_format

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import show
from vecconv.core.format import Fit, Format, Sink, Use
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.dense.batches import dense_reading, write_rows
from vecconv.formats.support.dense.layout import Dense, little_endian
from vecconv.formats.support.stored_array import NUMPY_NUMBERS, Stored, item_kind, matrix_shape
from vecconv.numeric.dtypes import all_finite

MAGIC = b"\x93NUMPY"
_MAX_HEADER_BYTES = 10_000  # NumPy's own limit
_OF_OBJECTS = re.compile(rb"(?s)\x93NUMPY.{4,6}\{'descr': '\|O")
_LENGTH_BYTES = {b"\1\0": 2, b"\2\0": 4, b"\3\0": 4}


@dataclass(frozen=True)
class NpyHeader:
    shape: tuple[int, ...]
    by_columns: bool
    dtype: DType
    size: int

    @property
    def stored(self) -> Stored:
        return Stored(self.shape, self.dtype.name, item_kind(self.dtype), _refusal(self.dtype))

    def layout(self, source: Source, what: str) -> Dense:
        rows, dim = matrix_shape(source, self.stored, what)
        return Dense(
            self.size,
            rows,
            dim,
            self.dtype,
            by_columns=self.by_columns and rows > 1 and dim > 1,
            after=0 if len(self.shape) == 1 else None,
            explain=_another_array,
        )


def _refusal(dtype: DType) -> str | None:
    if dtype.kind == "O":
        return "holds Python objects; --member NAME.npy reads such an array of an npz by itself"
    if dtype.names:
        return f"has the fields {show(', '.join(dtype.names), 100)}; save one as a plain array"
    if dtype.kind == "V" and dtype.itemsize == 2:
        return (
            "has 2-byte values of no stated type, which is how NumPy saves bfloat16; "
            "save it as float32, or as safetensors"
        )
    return None


def _another_array(size: int, surplus: bytes) -> str | None:
    return "another array was saved after the first" if surplus.startswith(MAGIC) else None


def read_header(source: Source, place: str = "header") -> NpyHeader:
    def first(count: int) -> bytes:
        if len(head := source.peek(count)) < count:
            problem = f"expected at least {count} bytes, found {len(head)}; it is cut short"
            raise source.error(problem, place)
        return head

    if not MAGIC.startswith(found := source.peek(6)):
        hint = "; it is a zip, so try --from npz" if found.startswith(b"PK") else ""
        raise source.error(f"expected an npy file to start {MAGIC!r}, found {found!r}{hint}", place)
    version = first(8)[6:]
    if version not in _LENGTH_BYTES:
        problem = f"expected npy version 1.0, 2.0 or 3.0, found {version[0]}.{version[1]}"
        raise source.error(problem, place)
    start = 8 + _LENGTH_BYTES[version]
    length = int.from_bytes(first(start)[8:], "little")
    if length > _MAX_HEADER_BYTES:
        problem = f"expected a header of at most {_MAX_HEADER_BYTES:,} bytes, found {length:,}"
        raise source.error(problem, place)
    # Python 2 wrote `5L`. NumPy copes, but with a warning of its own.
    text = re.sub(rb"(?<=\d)L\b", b" ", first(start + length)[start:])
    try:
        # The versions differ only in the length's size and in how field names are encoded.
        framed = io.BytesIO(length.to_bytes(4, "little") + text)
        shape, by_columns, dtype = numpy_format.read_array_header_2_0(framed)
    except Exception:  # NumPy passes on whatever Python's parser raises
        shape = (-1,)
    if not text.endswith(b"\n") or not all(type(size) is int and size >= 0 for size in shape):
        raise source.error(
            f"expected a line with descr, fortran_order and shape, found {show(text.strip(), 100)}"
            "; it is damaged",
            place,
        )
    return NpyHeader(shape, by_columns, dtype, start + length)


def holds_objects(source: Source) -> bool:
    """Such an npy is a pickle after its header."""
    return _OF_OBJECTS.match(source.peek(32)) is not None


def header_bytes(dtype: DType, shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    numpy_format.write_array_header_1_0(header, fields)
    return header.getvalue()


def matrix_header(schema: Schema) -> bytes:
    return header_bytes(little_endian(schema.dtype.name), (int(schema.rows or 0), int(schema.dim)))


class Npy(Format):
    name = "npy"
    description = "a NumPy array"
    suffixes = (".npy",)
    keys = "none"
    dtypes = NUMPY_NUMBERS

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if source.peek(6) == MAGIC and not holds_objects(source) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if holds_objects(source):
            raise source.error("the array holds Python objects; read it with --from pickle")
        return dense_reading(source, read_header(source).layout(source, "the array"), options)

    def read_together(
        self, sources: Iterable[Source], options: ReadOptions, use: Use
    ) -> tuple[Reading, list[int]] | None:
        layouts: dict[bytes, Dense] = {}
        blocks = []
        for source in sources:
            data = source.peek(source.size or 0)
            if (layout := layouts.get(head := data[: data.find(b"\n", 12) + 1])) is None:
                layout = layouts[head] = read_header(source).layout(source, "the array")
            if layout.by_columns or (len(head), len(data)) != (layout.offset, layout.end):
                return None
            blocks.append(np.ndarray((layout.rows, layout.dim), layout.stored, data, layout.offset))
        if len({(one.dim, one.stored) for one in layouts.values()}) > 1 or layout is None:
            return None
        matrix = np.concatenate(blocks[:1] if use == "count" else blocks, dtype=layout.dtype)
        batch = Batch(matrix, known_finite=all_finite(matrix))
        return Reading(Schema(layout.dim, layout.dtype, False), [batch]), list(map(len, blocks))

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        sink.stream.write(matrix_header(schema))
        write_rows(sink.stream, batches)
