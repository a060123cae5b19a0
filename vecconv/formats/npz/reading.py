"""Reading an npz. Values that are stored as they are needed go straight from the file."""

import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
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
from vecconv.formats.support.array_per_key import find_row_arrays, row_arrays_reading
from vecconv.formats.support.dense.batches import checked_reading, dense_batches
from vecconv.formats.support.dense.layout import Dense, is_believable
from vecconv.formats.support.dense.rows import as_bytes
from vecconv.formats.support.named_arrays import (
    choose_key_array,
    choose_matrix,
    key_texts,
    warn_of_unread,
    with_keys,
)
from vecconv.streams.compression import damage_named
from vecconv.streams.inputs import seekable


def read_npz(source: Source, options: ReadOptions) -> Reading:
    listing = list_members(source)
    arrays, tagged = listing.arrays, listing.tagged
    if {"format", "shape", "data"} <= arrays.keys() and arrays["format"].shape == ():
        raise source.error("this is a SciPy sparse matrix; save its toarray() instead")
    asked = tagged.get(VECTOR_TAG) if options.vector is None else options.vector
    if rows := find_row_arrays(source, asked, arrays, "array"):
        warn_of_unread(source, options, listing.other_files, ())
        return row_arrays_reading(source, rows, partial(fetch_arrays, source), options)
    name = choose_matrix(source, asked, arrays, "array")
    matrix = member_named(source, name)
    layout = matrix.header.layout(source, f"the array {show(name)}")
    matrix.check_size(source)
    reading = _values(source, matrix, layout, options)
    is_tagged = options.key is None and name == tagged.get(VECTOR_TAG)
    asked = tagged.get(KEY_TAG) if is_tagged else options.key
    as_keys = {n: replace(a, refusal=None) for n, a in arrays.items() if a.type_name == "object"}
    key_name = choose_key_array(source, asked, arrays | as_keys, name, "array")
    warn_of_unread(source, options, [*arrays, *listing.other_files], (name, key_name))
    reading = reading.with_batches(reading.batches, vector_name=name)
    if key_name is None:
        return reading
    keys = member_named(source, key_name)
    if keys.header.dtype.hasobject:
        return _with_pickled_keys(source, reading, keys, options)
    keys.check_size(source)
    return with_keys(reading, key_name, arrays[key_name], lambda: _keys(source, keys, options))


def _with_pickled_keys(
    source: Source, reading: Reading, member: Member, options: ReadOptions
) -> Reading:
    from vecconv.formats.pickled.reading import with_pickled_keys

    with member.opened(source) as inside, seekable(inside) as copy:
        reading = with_pickled_keys(source, reading, copy, options)
    return reading.with_batches(reading.batches, key_name=member.info.filename.removesuffix(".npy"))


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


def _keys(source: Source, member: Member, options: ReadOptions) -> Generator[str, None, None]:
    header, progress = member.header, source.position
    step = max(1, BATCH_BYTES // (header.dtype.itemsize + 64))
    with member.opened(source) as inside:
        for start in range(0, header.shape[0], step):
            items = np.empty(min(step, header.shape[0] - start), header.dtype)
            offset = header.size + start * items.itemsize
            if inside.read_into(offset, as_bytes(items)) < items.nbytes:
                raise source.error("it is cut short", f"member {show(member.info.filename)}")
            source.position = progress  # which is that of the values
            yield from key_texts(source, items, start, options)
            progress = source.position
