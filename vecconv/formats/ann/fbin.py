"""fbin, ibin, u8bin and i8bin: the row count and the width as uint32, then the values."""

import struct
from collections.abc import Iterable
from functools import partial
from typing import IO

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.format import Fit, Sink
from vecconv.core.limits import MAX_DIM
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.ann.ground_truth import asked_part, is_ground_truth
from vecconv.formats.ann.typed_by_name import (
    SAMPLE_BYTES,
    TypedByName,
    are_usual_floats,
    known_size,
    words,
)
from vecconv.formats.support.dense.batches import dense_reading, write_rows
from vecconv.formats.support.dense.layout import Dense
from vecconv.formats.support.scanning import check_dim

_COUNTS = struct.Struct("<II")
_MAX_ROWS = (1 << 32) - 1
_TWINS = {4: ("fbin", "ibin"), 1: ("u8bin", "i8bin")}
_BY_VALUE_SIZE = {
    1: "the size fits 1-byte values (--from u8bin or i8bin)",
    2: "the size fits 2-byte values, such as float16",
    4: "the size fits 4-byte values (--from fbin or ibin)",
    8: "the size fits 8-byte values, or neighbour ids followed by their distances (--from ibin)",
}


class _Bin(TypedByName):
    def _layout(self, source: Source) -> Dense:
        rows, dim = _COUNTS.unpack(source.peek(_COUNTS.size))
        return Dense(_COUNTS.size, rows, dim, self.stored, explain=partial(_explain, rows * dim))

    def _is_ground_truth(self, source: Source, layout: Dense) -> bool:
        return self.stored.name == "int32" and is_ground_truth(
            source, layout, self.is_named(source)
        )

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if len(source.peek(_COUNTS.size)) < _COUNTS.size:
            return Fit.NO
        layout = self._layout(source)
        if not 1 <= layout.dim <= MAX_DIM:
            return Fit.NO
        if self._is_ground_truth(source, layout):
            return Fit.CERTAIN
        floats = self.stored.kind == "f" and are_usual_floats(_first_values(source, layout))
        type_fits = floats or self.is_named(source)
        size = known_size(source, SAMPLE_BYTES)
        if size == layout.end and layout.rows:
            # `packed` has the same header, and mostly-zero values can be read as its records.
            return Fit.CERTAIN if type_fits else Fit.LIKELY
        if not type_fits:
            return Fit.NO
        return Fit.LIKELY if size in (None, layout.end) else Fit.POSSIBLE

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if (found := len(source.peek(_COUNTS.size))) < _COUNTS.size:
            raise source.error(f"expected a header of 8 bytes, found {found}; it is cut short")
        layout = self._layout(source)
        check_dim(source, layout.dim, "header (byte 4)")
        if not self._is_ground_truth(source, layout):
            self.refuse_doubt(source, _first_values(source, layout), _TWINS[self.stored.itemsize])
        if self.stored.name == "int32":
            layout = asked_part(source, layout, options)
        return dense_reading(source, layout, options)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        if (schema.rows or 0) > _MAX_ROWS:
            raise VecconvError(f"{sink.notes.name}: {self.name} holds at most {_MAX_ROWS:,} rows")
        sink.stream.write(_COUNTS.pack(schema.rows, schema.dim))
        write_rows(sink.stream, batches)


def _first_values(source: Source, layout: Dense) -> Array:
    # Past row 1, which is often all zeros.
    count = SAMPLE_BYTES + min(layout.stride, SAMPLE_BYTES)
    return words(source.peek(count)[layout.offset :])


def _explain(values: int, size: int, surplus: bytes) -> str | None:
    cause = _BY_VALUE_SIZE.get(size // values) if values and size % values == 0 else None
    return cause and f"it is damaged, or of another type: {cause}"


class Fbin(_Bin):
    name = "fbin"
    description = "row count and width, then float32 values"
    suffixes = (".fbin",)


class Ibin(_Bin):
    name = "ibin"
    description = "row count and width, then int32 values"
    suffixes = (".ibin",)
    dtypes = ("int32",)
    options = frozenset({"vector"})


class GroundTruth(Ibin):
    """For one output: the ids, then the float32 distances that have been put in a file by then."""

    def __init__(self, distances: IO[bytes]) -> None:
        self._distances = distances

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        super().write(sink, schema, batches, options)
        self._distances.seek(0)
        while block := self._distances.read(1 << 20):
            sink.stream.write(block)


class U8bin(_Bin):
    name = "u8bin"
    description = "row count and width, then uint8 values"
    suffixes = (".u8bin",)
    dtypes = ("uint8",)


class I8bin(_Bin):
    name = "i8bin"
    description = "row count and width, then int8 values"
    suffixes = (".i8bin",)
    dtypes = ("int8",)
