"""Writing an npz as `numpy.savez` would, but a batch at a time."""

import re
import struct
import zipfile
from collections.abc import Iterable
from typing import IO, BinaryIO, cast

import numpy as np
import orjson

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, DType, Schema
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.format import Sink
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import WriteOptions
from vecconv.core.temporary import temporary_file
from vecconv.formats.npy import header_bytes, matrix_header
from vecconv.formats.npz.members import KEY_TAG, VECTOR_TAG
from vecconv.formats.support.column_arrays import INDEX, ColumnArray, ColumnArrays
from vecconv.formats.support.dense.batches import write_values
from vecconv.formats.support.dense.rows import as_bytes
from vecconv.formats.support.json_cells import output_names

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_PADDING_FIELD = 0xD935  # the extra field that zip tools know as alignment
# Every key is padded to the longest, so one very long key could fill the disk.
_MAX_PADDED_BYTES, _MAX_PADDING_RATIO = 1 << 30, 100


def write_npz(sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions) -> None:
    key_name, vector_name = output_names(schema, options, sink.notes)
    with (
        temporary_file(sink.scratch) as spool,
        temporary_file(sink.scratch) as cells,
        zipfile.ZipFile(sink.stream, "w") as archive,
    ):
        keys = _SpooledKeys(spool, schema)
        columns = ColumnArrays(cells, schema, [vector_name, *[key_name] * schema.has_keys])
        with _new_member(archive, vector_name, sink.stream.tell()) as member:
            member.write(matrix_header(schema))
            for batch in batches:
                write_values(member, batch.vectors)
                keys.add(batch.keys or [])
                columns.add(batch, sink.notes)
        if schema.has_keys:
            keys.refuse_waste(sink)
            with _new_member(archive, key_name, sink.stream.tell()) as member:
                keys.write(member)
        if (vector_name, key_name) != (VECTOR_NAME, KEY_NAME):
            for info, tag in zip(archive.infolist(), (VECTOR_TAG, KEY_TAG), strict=False):
                info.comment = tag
        for name, column in columns.by_array.items():
            with _new_member(archive, name, sink.stream.tell()) as member:
                _write_column(member, column, schema.rows or 0, sink)
        if schema.columns:
            index = columns.index(key_name if schema.has_keys else None, vector_name)
            archive.writestr(zipfile.ZipInfo(INDEX), index)


def _write_column(member: BinaryIO, column: ColumnArray, rows: int, sink: Sink) -> None:
    dtype, shape = column.form
    if dtype.kind == "U":
        longest, characters = 1, 0
        for texts in column.pieces():
            longest, characters = max(longest, *map(len, texts)), characters + sum(map(len, texts))
        dtype, what = np.dtype(f"<U{longest}"), f"cell of {show(column.name)}"
        _refuse_waste(sink, rows, dtype, characters, what, "leave it out with --keep")
    member.write(header_bytes(dtype, (rows, *shape)))
    for block in column.blocks(dtype):
        member.write(as_bytes(block))


def _refuse_waste(
    sink: Sink, count: int, dtype: DType, characters: int, what: str, remedy: str
) -> None:
    size = count * dtype.itemsize
    if size > max(_MAX_PADDED_BYTES, _MAX_PADDING_RATIO * 4 * characters):
        raise VecconvError(
            f"{sink.notes.name}: npz pads every {what} to the longest, which has "
            f"{dtype.itemsize // 4:,} characters, so they would take {size:,} bytes; "
            f"write npy, whose keys and columns go to text files, or {remedy}"
        )


def _new_member(archive: zipfile.ZipFile, name: str, offset: int) -> BinaryIO:
    """Its data starts at a multiple of 64 bytes, so that a mapped array is aligned."""
    if not name.isprintable() or len(name) > 1000:
        raise UsageError(f"an array of an npz cannot be called {show(name)}")
    info = zipfile.ZipInfo(f"{name}.npy")
    # The fixed header, the name, the start of the padding field, and the zip64 field.
    padding = -(offset + 30 + len(info.filename.encode()) + 6 + 20) % 64
    info.extra = struct.pack("<HHH", _PADDING_FIELD, 2 + padding, 64) + bytes(padding)
    return cast(BinaryIO, archive.open(info, "w", force_zip64=True))


class _SpooledKeys:
    """Keys wait on disk, because their array's type is known only once all have been seen."""

    def __init__(self, spool: IO[bytes], schema: Schema) -> None:
        self._spool = spool
        self._integers, self._stated = schema.integer_keys, schema.key_type
        self._count = self._characters = self._lowest = self._highest = 0
        self._longest = 1

    def add(self, keys: list[str]) -> None:
        self._spool.write(orjson.dumps(keys) + b"\n")
        self._count += len(keys)
        self._characters += sum(map(len, keys))
        self._longest = max(self._longest, max(map(len, keys), default=0))
        self._integers = self._integers and all(map(_INTEGER.fullmatch, keys))
        if self._integers:
            numbers = [self._lowest, self._highest, *map(int, keys)]
            self._lowest, self._highest = min(numbers), max(numbers)

    @property
    def _dtype(self) -> DType:
        if self._integers and self._stated is not None:
            return self._stated.newbyteorder("<")
        for code in ("<i8", "<u8") if self._integers else ():
            if np.iinfo(code).min <= self._lowest and self._highest <= np.iinfo(code).max:
                return np.dtype(code)
        return np.dtype(f"<U{self._longest}")

    def refuse_waste(self, sink: Sink) -> None:
        _refuse_waste(sink, self._count, self._dtype, self._characters, "key", "pass --drop-keys")

    def write(self, stream: BinaryIO) -> None:
        dtype = self._dtype
        step = max(1, BATCH_BYTES // dtype.itemsize)
        stream.write(header_bytes(dtype, (self._count,)))
        self._spool.seek(0)
        for keys in map(orjson.loads, self._spool):
            items = keys if dtype.kind == "U" else list(map(int, keys))
            for start in range(0, len(items), step):
                stream.write(as_bytes(np.array(items[start : start + step], dtype)))
