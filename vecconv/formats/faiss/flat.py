"""Flat indexes, which are a matrix after a header. An ID map puts a header before and ids after.

They need no library, so they stream and can be mapped.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.format import Sink
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.faiss.header import DOT, L2, IndexHeader, index_header, metric_named
from vecconv.formats.faiss.ids import ID_TYPE, Ids, keys_of, with_ids
from vecconv.formats.support.dense.batches import checked_reading, write_values
from vecconv.formats.support.dense.layout import Dense, little_endian

_FLAT = (b"IxFI", b"IxF2", b"IxFl", b"IBxF")
_ID_MAPS = (b"IxMp", b"IxM2", b"IBMp", b"IBM2")


def read_flat(source: Source, outer: IndexHeader, options: ReadOptions) -> Reading | None:
    """The rows, or None if the index is of another kind."""
    has_ids = outer.kind in _ID_MAPS
    start = outer.size if has_ids else 0
    flat = index_header(source.read(start, 64))
    if flat is None or flat.kind not in _FLAT:
        return None
    stored = little_endian("uint8" if flat.is_binary else "float32")
    layout = Dense(start + flat.size + 8, outer.rows, outer.dim, stored)
    if (size := layout.end + has_ids * (8 + 8 * outer.rows)) != source.size:
        raise source.error(
            f"expected {size:,} bytes for {outer.rows:,} rows of {outer.dim:,} values, found "
            f"{source.size:,}; the index is cut short or damaged"
        )
    counts = [flat.rows, flat.dim, _count(source, layout.offset - 8)]
    if counts != [outer.rows, outer.dim, outer.rows * outer.dim] or (
        has_ids and _count(source, layout.end) != outer.rows
    ):
        raise source.error("the index is damaged: its counts of rows and values disagree")
    plain = checked_reading(source, layout, options)
    metric = None if flat.is_binary else metric_named(flat.metric)
    plain = plain.with_batches(
        plain.batches, metric=metric, bits=8 * outer.dim if flat.is_binary else None
    )
    reading = _with_id_map(source, plain, layout) if has_ids else plain
    source.position = 0  # progress goes by the rows
    return reading


def _with_id_map(source: Source, plain: Reading, layout: Dense) -> Reading:
    def ids(start: int, count: int) -> Array:
        return np.frombuffer(source.read(layout.end + 8 + 8 * start, 8 * count), ID_TYPE)

    def batches() -> Iterator[Batch]:
        start = 0
        for batch in plain.batches:
            source.progress = (start + len(batch)) / layout.rows
            yield replace(batch, keys=keys_of(ids(start, len(batch))))
            start += len(batch)

    def view(access: Access) -> View:
        assert plain.view is not None
        return replace(plain.view(access), keys=keys_of(ids(0, layout.rows)))

    return Reading(with_ids(plain.schema), batches(), view=view)


def _count(source: Source, offset: int) -> int:
    return int.from_bytes(source.read(offset, 8), "little")


def write_flat(sink: Sink, schema: Schema, batches: Iterable[Batch], metric: int) -> None:
    rows, is_binary, ids = schema.rows or 0, schema.dtype == np.uint8, Ids(sink.notes)
    kind = b"IBxF" if is_binary else {DOT: b"IxFI", L2: b"IxF2"}.get(metric, b"IxFl")
    header = IndexHeader(kind, schema.dim, rows, metric)
    if schema.has_keys:
        sink.stream.write(bytes(header._replace(kind=b"IBM2" if is_binary else b"IxM2")))
    sink.stream.write(bytes(header) + (rows * schema.dim).to_bytes(8, "little"))
    for batch in batches:
        write_values(sink.stream, batch.vectors)
        ids.add(batch)
    if schema.has_keys:
        sink.stream.write(rows.to_bytes(8, "little"))
        write_values(sink.stream, ids.all)
