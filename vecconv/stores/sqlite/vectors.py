"""Vectors in SQLite's cells, which are read by the common rules and written as bytes or JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from vecconv.cells.bad_rows import Faults
from vecconv.cells.numbers import text_dtype
from vecconv.cells.packed import Packing
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array
from vecconv.core.options import ReadOptions

_VEC0_TYPES = {"float": "<f4", "f32": "<f4", "float32": "<f4", "int8": "i1", "i8": "i1"}
# sqlite-vec counts a byte's bits from the lowest, as `vec_quantize_binary` shows.
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


@dataclass(frozen=True)
class VectorCodec:
    decoder: VectorDecoder
    bits: int | None = None

    def decode(self, cells: Sequence[Any], faults: Faults) -> Array:
        vectors = self.decoder.decode(cells, faults)
        return _MIRRORED.take(vectors) if self.bits else vectors

    def encode(self, vectors: Array) -> list[Any]:
        if self.decoder.is_serialized:
            raise ValueError("rows are not appended to vectors that are pickles or their like")
        if (packing := self.decoder.packing) is None:
            if not np.isfinite(vectors).all():
                raise ValueError("its vectors are JSON, which cannot hold NaN or infinity")
            # From 2^24 up, the shortest form of a float32 is another number.
            rows = (v if np.abs(v).max() < 1 << 24 else v.astype(np.float64) for v in vectors)
            return [orjson.dumps(v, option=orjson.OPT_SERIALIZE_NUMPY).decode() for v in rows]
        if packing.encoding != "bytes":
            raise ValueError(f"rows are not appended to vectors in {packing.encoding}")
        vectors = _MIRRORED.take(vectors) if self.bits else vectors
        return list(map(bytes, vectors.astype(packing.stored, copy=False)))


def vec0_codec(name: str, declared: str, width: int) -> VectorCodec:
    if (stored := _VEC0_TYPES.get(declared)) is None:
        return VectorCodec(_of_bytes(name, "u1", width // 8), bits=width)
    return VectorCodec(_of_bytes(name, stored, width))


def codec_for_empty(name: str, declared: str, dim: int, options: ReadOptions) -> VectorCodec:
    """For a column that has no values yet. libSQL's type states the width."""
    if re.search("char|clob|text|json", declared):
        return VectorCodec(VectorDecoder(name, dim, text_dtype(options)))
    stated = re.fullmatch(r"f32_blob\s*\((\d+)\)", declared)
    return VectorCodec(_of_bytes(name, "<f4", int(stated[1]) if stated else dim))


def _of_bytes(name: str, stored: str, dim: int) -> VectorDecoder:
    packing = Packing("bytes", np.dtype(stored), dim)
    return VectorDecoder(name, dim, packing.dtype, packing)
