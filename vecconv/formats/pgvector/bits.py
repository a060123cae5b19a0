"""PostgreSQL's `bit`, whose first bit is the highest of its first byte, as in `np.packbits`."""

from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Schema
from vecconv.core.errors import counted, show
from vecconv.formats.pgvector.fields import NULL
from vecconv.formats.support.scanning import BadRow


def as_bits(schema: Schema, bits: int) -> Schema:
    return replace(schema, dim=-(-bits // 8), dtype=np.dtype(np.uint8), bits=bits)


def bit_width(field: bytes) -> int:
    """Of a binary field, which is that count in four bytes and then the bits; 0 for any other."""
    width = int.from_bytes(field[:4])
    return width if len(field) == 4 + -(-width // 8) else 0


def bit_texts(vectors: Array, bits: int) -> list[bytes]:
    return list(map(bytes, np.unpackbits(vectors, axis=1, count=bits) + np.uint8(ord("0"))))


def parse_bits(field: bytes, out: Array, bits: int) -> None:
    if field == NULL:
        raise BadRow("the vector is NULL")
    if field.strip(b"01"):
        raise BadRow(f"expected bits such as 0110, found {show(field)}")
    if len(field) != bits:
        raise BadRow(f"expected {counted(bits, 'bit')}, found {len(field):,}")
    out[:] = np.packbits(np.frombuffer(field, np.uint8) & 1)
