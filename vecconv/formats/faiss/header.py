"""What every FAISS index starts with. One that wraps another has that one next."""

import struct
from typing import NamedTuple

# The kind, the width, the rows, two unused numbers, whether it is trained, and the metric.
_FLOAT = struct.Struct("<4siqqq?i")
# The kind, the bits and the bytes of a row, the rows, whether it is trained, and the metric.
_BINARY = struct.Struct("<4siiq?i")
_UNUSED = 1 << 20

DOT, L2 = _USUAL = 0, 1
METRICS = {
    **{DOT: "dot", L2: "l2", 2: "l1", 3: "linf", 4: "lp", 20: "canberra", 21: "braycurtis"},
    **{22: "jensenshannon", 23: "jaccard", 24: "nan_euclidean", 25: "gower"},
}


def metric_named(number: int) -> str:
    return METRICS.get(number, f"FAISS's metric {number}")


class IndexHeader(NamedTuple):
    kind: bytes
    dim: int
    """Of a binary index, in bytes."""
    rows: int
    metric: int

    @property
    def is_binary(self) -> bool:
        return self.kind.startswith(b"IB")

    @property
    def size(self) -> int:
        """Other metrics than the usual two have an argument."""
        return _BINARY.size if self.is_binary else _FLOAT.size + 4 * (self.metric not in _USUAL)

    def __bytes__(self) -> bytes:
        if self.is_binary:
            return _BINARY.pack(self.kind, 8 * self.dim, self.dim, self.rows, True, self.metric)
        packed = _FLOAT.pack(self.kind, self.dim, self.rows, _UNUSED, _UNUSED, True, self.metric)
        return packed.ljust(self.size, b"\0")


def index_header(data: bytes) -> IndexHeader | None:
    if data.startswith(b"IB") and len(data) >= _BINARY.size:
        kind, bits, dim, rows, _, metric = _BINARY.unpack_from(data)
        fits = bits == 8 * dim > 0 and metric in _USUAL
    elif data.startswith(b"I") and len(data) >= _FLOAT.size:
        kind, dim, rows, *unused, _, metric = _FLOAT.unpack_from(data)
        fits = unused == [_UNUSED, _UNUSED]
    else:
        return None
    return IndexHeader(kind, dim, rows, metric) if fits and rows >= 0 else None


def is_flat(factory: str | None) -> bool:
    return factory in (None, "Flat", "BFlat")
