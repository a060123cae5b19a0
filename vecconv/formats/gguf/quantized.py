"""Tensors that are stored in quantized blocks, which the `gguf` library decodes."""

from collections.abc import Iterator

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.extras import import_extra
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.support.dense.layout import Dense
from vecconv.formats.support.dense.rows import dense_view, read_rows, shrank

_FLOAT32 = np.dtype(np.float32)


class Quantized:
    def __init__(self, source: Source, kind: int, dim: int, place: str) -> None:
        self._source, self._dim = source, dim
        self._gguf = import_extra("gguf", "gguf", "a quantized GGUF tensor")
        try:
            self._kind = self._gguf.GGMLQuantizationType(kind)
            values, size = self._gguf.GGML_QUANT_SIZES[self._kind]
            self._gguf.dequantize(np.zeros((1, size), np.uint8), self._kind)
        except (ValueError, KeyError, NotImplementedError):
            problem = f"the installed gguf package cannot decode its type, number {kind:,}"
            raise source.error(f"{problem}; a newer one may", place) from None
        self.name: str = self._kind.name
        if dim % values:
            problem = f"rows of {dim:,} values do not fill {self.name} blocks of {values}"
            raise source.error(f"{problem}; the header is damaged", place)
        self.row_bytes: int = dim // values * size

    def reading(self, codes: Dense, options: ReadOptions) -> Reading:
        source, schema = self._source, Schema(self._dim, _FLOAT32, False, codes.rows, True)
        rows = codes.rows if options.limit is None else min(codes.rows, options.limit)

        def batches() -> Iterator[Batch]:
            for start in range(0, rows, step := source.batch_rows(schema)):
                block = np.empty((min(step, rows - start), codes.dim), np.uint8)
                if read_rows(source, codes, start, block) < block.size:
                    raise shrank(source)
                yield Batch(self._decoded(block))

        def view(access: Access) -> View:
            stored = dense_view(source, codes, access).vectors
            shape = codes.rows, self._dim
            return View(LazyRows(shape, _FLOAT32, lambda rows: self._decoded(stored[rows])))

        return Reading(schema, batches(), view=view)

    def _decoded(self, codes: Array) -> Array:
        if not len(codes):
            return np.empty((0, self._dim), _FLOAT32)
        with np.errstate(all="ignore"):  # NaN and infinity are reported with their rows
            return np.ascontiguousarray(self._gguf.dequantize(codes, self._kind), _FLOAT32)
