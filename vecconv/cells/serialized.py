"""Cells whose bytes state their own layout: a pickle, an npy file, or pgvector's binary form."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from vecconv.cells.packed import unpacked

load_file: Callable[[bytes], Any] = lambda content: None  # noqa: E731
"""What a pickle or an npy holds, or a ValueError. `formats`, which has their readers, sets it."""

_FILE = re.compile(
    rb"(?s)\x93NUMPY|\x80[\x04\x05]\x95...\0{5}|\x80[\x02\x03][\](}cB]|\x80\x02\x8a\x0al"
    rb"|\(lp\d\n|cnumpy\.|PK\x03\x04"
)
_HEX_MARK = re.compile(r"\\{1,2}x|0x")
_HEAD_CHARACTERS = 32


def deserialized(cell: str | bytes) -> Any:
    """What the cell holds, or None if it is none of these. Text may spell the bytes."""
    raw = cell if isinstance(cell, bytes) else _spelled_bytes(cell)
    if _FILE.match(raw):
        return load_file(raw)
    # The width, two bytes of zero, and big-endian values: a vector or a halfvec.
    dim = int.from_bytes(raw[:2]) if raw[2:4] == b"\0\0" else 0
    if dim and len(raw) - 4 in (4 * dim, 2 * dim):
        size = (len(raw) - 4) // dim
        return np.frombuffer(raw, f">f{size}", offset=4).astype(f"f{size}")
    return None


def _spelled_bytes(cell: str) -> bytes:
    """Only its head is decoded, unless that is promising."""
    start = mark.end() if (mark := _HEX_MARK.match(cell)) else 0
    for encoding in ("hex", "base64"):
        head = unpacked(cell[start : start + _HEAD_CHARACTERS], encoding)
        if head and (_FILE.match(head) or head[2:4] == b"\0\0"):
            return unpacked(cell, encoding) or b""
    return b""
