"""USearch's `save`: the matrix, a head that the library decodes, and a graph that has the keys.

The rows are read here, as the library trusts a damaged graph and lists keys in no useful order.
"""

import struct
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Schema
from vecconv.core.extras import import_extra
from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.indexes.rows import live_rows, require_size
from vecconv.formats.support.scanning import check_dim
from vecconv.numeric.dtypes import dtype_named

_MAGIC, _HEAD_BYTES, _GRAPH = b"usearch", 64, struct.Struct("<3Q16x")
_TYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_TYPES |= {"I8": "int8", "U8": "uint8", "B1": "uint8"}
_METRICS: dict[str, Any] = {"Cos": "cosine", "IP": "dot", "L2sq": "l2", "Hamming": "hamming"}
_REMOVED = np.iinfo(np.uint64).max


def _matrix(source: Source) -> range | None:
    """Where each row starts."""
    rows, size = struct.unpack("<II", source.peek(8).ljust(8, b"\0"))
    end = 8 + rows * size
    if not size or end + _HEAD_BYTES > (source.size or len(source.peek(1 << 16))):
        return None
    return range(8, end, size) if source.read(end, len(_MAGIC)) == _MAGIC else None


class Usearch(Format):
    name = "usearch"
    description = "USearch index, with its integer keys"
    other_suffixes = (".usearch",)
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if source.size is None and source.filename.lower().endswith(self.other_suffixes):
            return Fit.CERTAIN  # the magic number may be too far into a stream
        return Fit.NO if _matrix(source) is None else Fit.CERTAIN

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if (starts := _matrix(source)) is None:
            raise source.error("expected a USearch index with its vectors; it may be cut short")
        library = import_extra("usearch.index", "usearch", "a USearch index")
        try:
            head = library.Index.metadata(source.read(starts.stop, 2 * _HEAD_BYTES))
            kind = head["kind_scalar"].name
            key_kind = head["kind_key"].name
            dim = head["dimensions"]
        except (ValueError, RuntimeError, TypeError) as error:
            raise source.error(f"USearch cannot read the index's head: {error}") from None
        if kind not in _TYPES or key_kind not in ("U64", "I64"):
            raise source.error(f"an index of {kind} values under {key_kind} keys is not read")
        dtype, bits = dtype_named(_TYPES[kind]), dim if kind == "B1" else None
        check_dim(source, dim := -(-dim // 8) if bits else dim, "header")
        keys = _keys(source, starts.stop + _HEAD_BYTES, len(starts))
        rows = int((live := keys != _REMOVED).sum())
        if dim * dtype.itemsize != starts.step or rows != head["count_present"]:
            raise source.error("the index's head does not fit its rows; it is damaged")
        if kind == "I8":
            source.notes.warn("the index keeps int8, so any floats that it was given are rescaled")

        def unpack(first: int, values: Array) -> tuple[Array, Array, Array]:
            return values, keys[first : first + len(values)], live[first : first + len(values)]

        metric = _METRICS.get(head["kind_metric"].name)
        schema = Schema(dim, dtype, True, rows, True, integer_keys=True, metric=metric, bits=bits)
        return Reading(schema, live_rows(source, schema, starts, unpack))


def _keys(source: Source, at: int, rows: int) -> Array:
    """Each node is its key, its level, and a list of links for each level."""
    require_size(source, nodes := at + _GRAPH.size + 2 * rows)
    count, links, base_links = _GRAPH.unpack(source.read(at, _GRAPH.size))
    if count != rows or max(links, base_links) >= 1 << 16:
        raise source.error("the index's graph does not fit its rows; it is damaged")
    levels = np.frombuffer(source.read(at + _GRAPH.size, 2 * rows), "<u2").astype(np.int64)
    sizes = 14 + 4 * base_links + levels * (4 + 4 * links)
    require_size(source, nodes + int(sizes.sum()))
    graph = source.open(nodes)
    return np.frombuffer(b"".join(graph.read(size)[:8] for size in sizes.tolist()), "<u8")
