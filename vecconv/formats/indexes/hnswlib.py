"""hnswlib's `save_index`: a header, then for each row its links, its float32 values, its label."""

import struct

import numpy as np

from vecconv.core.batch import Array, Schema
from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.indexes.rows import live_rows, require_size
from vecconv.formats.support.scanning import check_dim

_HEADER = struct.Struct("<6Q16xQ24x")


def record_layout(head: bytes) -> tuple[int, int, int] | None:
    """The number of records, and where in each its values and its label start."""
    if len(head) < _HEADER.size:
        return None
    start, room, rows, size, label, values, links = _HEADER.unpack(head)
    fits = not start and rows <= room and values == 4 + 4 * links < label == size - 8
    return (rows, values, label) if fits and not label % 4 else None


def unpack_records(records: Array, values: int, label: int) -> tuple[Array, Array, Array]:
    """Their values' bytes, their labels, and which are live."""
    labels = records[:, label:].copy().view("<u8")[:, 0]
    return records[:, values:label], labels, records[:, 2] & 1 == 0


class Hnswlib(Format):
    name = "hnswlib"
    description = "hnswlib index; its labels are the keys"
    other_suffixes = (".hnsw", ".hnswlib")
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if record_layout(source.peek(_HEADER.size)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if (layout := record_layout(source.peek(_HEADER.size))) is None:
            raise source.error(
                f"expected the header of an hnswlib index, found {source.peek(24)!r}"
            )
        rows, values, label = layout
        check_dim(source, dim := (label - values) // 4, "header")
        require_size(source, end := _HEADER.size + rows * (label + 8))

        def unpack(first: int, records: Array) -> tuple[Array, Array, Array]:
            return unpack_records(records, values, label)

        schema = Schema(dim, np.dtype(np.float32), has_keys=True, integer_keys=True)
        starts = range(_HEADER.size, end, label + 8)
        return Reading(schema, live_rows(source, schema, starts, unpack), rows)
