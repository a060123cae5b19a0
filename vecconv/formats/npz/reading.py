"""Reading an npz. Values that are stored as they are needed go straight from the file."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.npz.entries import data_offset
from vecconv.formats.npz.members import (
    KEY_TAG,
    VECTOR_TAG,
    Member,
    fetch_arrays,
    list_members,
    member_named,
)
from vecconv.formats.support.array_nodes import PICKLED, piece_rows
from vecconv.formats.support.column_arrays import read_as_indexed
from vecconv.formats.support.dense.batches import checked_reading, dense_batches
from vecconv.formats.support.dense.layout import Dense, is_believable
from vecconv.formats.support.dense.rows import as_bytes
from vecconv.formats.support.named_arrays import NamedArrays
from vecconv.streams.compression import damage_named
from vecconv.streams.inputs import seekable


def read_npz(source: Source, options: ReadOptions) -> Reading:
    listing = list_members(source)
    arrays, tagged = listing.arrays, listing.tagged
    if {"format", "shape", "data"} <= arrays.keys() and arrays["format"].shape == ():
        raise source.error("this is a SciPy sparse matrix; save its toarray() instead")
    if listing.other_files and options.vector is None:
        source.notes.warn(f"also holds {listed(listing.other_files)}, not read")
    asked = tagged.get(VECTOR_TAG) if options.vector is None else options.vector
    is_tagged = options.key is None and asked == tagged.get(VECTOR_TAG)
    # A flat array of objects is read as data, where it has the keys or a column.
    arrays |= {
        name: replace(array, type_name=PICKLED, refusal=None)
        for name, array in arrays.items()
        if array.type_name == "object" and len(array.shape) == 1
    }

    def matrix(name: str) -> Reading:
        member = member_named(source, name)
        layout = member.header.layout(source, f"the array {show(name)}")
        member.check_size(source)
        return _values(source, member, layout, options)

    fetch, pieces = partial(fetch_arrays, source), partial(_pieces, source, {})
    file = NamedArrays(source, options, arrays, matrix, fetch, pieces)
    reading = read_as_indexed(file, listing.index) if listing.index else None
    reading = reading or file.read(asked, tagged.get(KEY_TAG) if is_tagged else options.key)
    if is_tagged and tagged:
        reading = replace(reading, schema=replace(reading.schema, names_lists=False))
    source.position = 0
    return reading


def _values(source: Source, member: Member, layout: Dense, options: ReadOptions) -> Reading:
    info = member.info
    unpacked = _unpacked(source, member, layout, options)
    if info.compress_type != zipfile.ZIP_STORED:
        certain = is_believable(layout.end, source)
        return Reading(Schema(layout.dim, layout.dtype, False, layout.rows, certain), unpacked)
    with damage_named(source, "zip"):
        start = data_offset(source.open(), info)
    in_place = replace(layout, offset=start + layout.offset)
    if in_place.end > (source.size or 0):
        problem = f"expected it to end at byte {in_place.end:,}, past the end of the file"
        raise source.error(f"{problem}; it is damaged", f"member {show(info.filename)}")
    reading = checked_reading(source, in_place, options)
    if layout.by_columns or not layout.stored.isnative:
        # The checksum is of the bytes in the file's order, so zipfile has to see them.
        return replace(reading, batches=unpacked)
    head = source.read(start, layout.offset)
    return replace(reading, batches=_verified(source, info, head, reading.batches))


def _unpacked(
    source: Source, member: Member, layout: Dense, options: ReadOptions
) -> Iterator[Batch]:
    with member.opened(source) as inside:
        inside.allocate = source.allocate
        yield from dense_batches(inside, layout, replace(options, ignore_count=False))


def _verified(
    source: Source, info: zipfile.ZipInfo, head: bytes, batches: Iterable[Batch]
) -> Iterator[Batch]:
    checksum, size = zlib.crc32(head), len(head)
    for batch in batches:
        checksum = zlib.crc32(as_bytes(batch.vectors), checksum)
        size += batch.vectors.nbytes
        if size == info.file_size and checksum != info.CRC:
            raise source.error(
                f"expected the CRC-32 {info.CRC:08x}, found {checksum:08x}; it is damaged",
                f"member {show(info.filename)}",
            )
        yield batch


def _pieces(source: Source, unpickled: dict[str, list[Any]], name: str) -> Iterator[Any]:
    member = member_named(source, name)
    header, place = member.header, f"member {show(member.info.filename)}"
    shape = header.shape or (1,)
    if header.dtype.hasobject:
        if name not in unpickled:
            from vecconv.formats.pickled.reading import cells_of_npy  # most archives have none

            with member.opened(source) as inside, seekable(inside) as copy:
                unpickled[name] = cells_of_npy(copy, shape[0])
        yield unpickled[name]
        return
    member.check_size(source)
    is_turned = header.by_columns and len(shape) > 1  # so no row is whole before the end
    step = shape[0] if is_turned else piece_rows(shape, header.dtype.itemsize)
    with member.opened(source) as inside:
        offset = header.size
        for start in range(0, shape[0], step):
            size = (min(step, shape[0] - start), *shape[1:])
            raw = np.empty(math.prod(size) * header.dtype.itemsize, np.uint8)
            if inside.read_into(offset, raw.data) < len(raw):
                raise source.error("it is cut short", place)
            offset += len(raw)
            yield np.ndarray(size, header.dtype, raw, order="F" if is_turned else "C")
