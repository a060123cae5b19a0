"""Vectors as bytes: in a binary column, or as base64 or hexadecimal text.

Bytes do not state their type. Little-endian float32 is taken only where the values bear it out.
"""

import binascii
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.numeric.dtypes import FLOATS, INTEGERS, dtype_named

Encoding = Literal["base64", "hex", "bytes"]

_HEX = re.compile(r"(?:\\{1,2}x|0x)?((?:[0-9a-fA-F]{2})++)")
_TYPE_FIELD = re.compile(
    r"(?:\A|[_.])(?:d_?type|data_?type|(?:emb\w*|vec\w*|element)_?type)\Z", re.I
)
_WIDTH_FIELD = re.compile(
    r"(?:\A|[_.])(?:n?dims?|dimensions?|(?:emb\w*|vec\w*)_?(?:dim|size))\Z", re.I
)
_OTHER_TYPE = re.compile(
    r"(?:\w+\.)?(b?f(?:loat|p)?(?:16|64)|half|double|u?int\d*|u?binary|[<>|]\w\d)"
)
_FLOAT32 = np.dtype("<f4")


class Packed(NamedTuple):
    """A vector as bytes, or as text that may spell them."""

    data: str | bytes
    header: bytes = b""
    """Of a BSON vector: a byte for its type, and one for the bits of padding."""

    @property
    def size(self) -> int:
        """Its number of bytes; 0 if it is no bytes."""
        return len(unpacked(self.data, "hex") or unpacked(self.data, "base64") or b"")


@dataclass(frozen=True)
class Packing:
    encoding: Encoding
    stored: DType
    dim: int

    @property
    def dtype(self) -> DType:
        """Of the values in memory."""
        return self.stored if self.stored.isnative else self.stored.newbyteorder("=")

    def row(self, cell: str | bytes) -> bytes:
        """The bytes of one vector. A ValueError says what is wrong with the cell."""
        raw = unpacked(cell, self.encoding)
        if raw is None:
            raise ValueError(f"expected {self.encoding} of {self.dtype}, found {show(cell)}")
        if len(raw) != self.dim * self.stored.itemsize:
            found = f"{self.encoding} of {len(raw) / self.stored.itemsize:,.7g}"
            raise ValueError(f"expected {counted(self.dim, 'value')}, found {found}")
        return raw

    def matrix(self, rows: bytes | memoryview) -> Array:
        return np.frombuffer(rows, self.stored).astype(self.dtype).reshape(-1, self.dim)


def unpacked(cell: str | bytes, encoding: Encoding) -> bytes | None:
    if isinstance(cell, bytes):
        return cell
    if encoding == "hex":
        return bytes.fromhex(digits[1]) if (digits := _HEX.fullmatch(cell)) else None
    try:
        return binascii.a2b_base64(cell, strict_mode=True)
    except ValueError:
        return None


def encoding_of(cells: Sequence[str | bytes]) -> Encoding | None:
    """How most of these cells hold bytes, if they do."""
    if any(isinstance(cell, bytes) for cell in cells):
        return "bytes"
    # Hexadecimal digits are valid base64 too, and base64 of zeros is AAAA.
    telling = [cell for cell in cells if isinstance(cell, str) and cell.strip("A")]
    if telling and 2 * sum(unpacked(cell, "hex") is not None for cell in telling) > len(telling):
        return "hex"
    return "base64" if any(unpacked(cell, "base64") for cell in cells) else None


def named_type(options: ReadOptions) -> DType | None:
    """The type that `--bytes-as` names. Unless it says otherwise, that is little-endian."""
    if (name := options.bytes_as) is None:
        return None
    try:
        dtype = dtype_named(name) if isinstance(name, str) else np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.name not in FLOATS + INTEGERS:
        raise UsageError(
            f"--bytes-as cannot be {name!r}; name a type as NumPy does, such as float16, int8 or "
            "'>f4' for big-endian float32, or bfloat16"
        )
    return dtype.newbyteorder("<") if dtype.byteorder == "=" and dtype.kind != "V" else dtype


def settle_packing(
    name: str,
    cells: Sequence[str | bytes],
    beside: Mapping[str, Any],
    options: ReadOptions,
    notes: Notes,
) -> Packing:
    """How the field `name` holds vectors, by its first cells and the fields beside them."""
    encoding = encoding_of(cells) or "base64"
    rows = list(filter(None, (unpacked(cell, encoding) for cell in cells)))
    if not rows:
        raise notes.error(f"{show(name)} holds no vectors as {encoding}")
    size = Counter(map(len, rows)).most_common(1)[0][0]
    what = f"{show(name)} holds {'bytes' if encoding == 'bytes' else encoding + ' of bytes'}"
    if (stored := named_type(options)) is None:
        sample = b"".join(row for row in rows if len(row) == size)[: 1 << 20]
        doubt = _stated_otherwise(beside, size) or _doubt(sample, size)
        if doubt:
            raise notes.error(
                f"{what}, {size:,} to a vector, but {doubt}; name their type with --bytes-as, such "
                "as float16, bfloat16, float64, int8, uint8, '>f4' (big-endian) or float32"
            )
    stored = stored or _FLOAT32
    if size % stored.itemsize:
        raise notes.error(
            f"{what}, {size:,} to a vector, which is no whole number of {stored.name}"
        )
    return Packing(encoding, stored, size // stored.itemsize)


def may_state_type(name: str) -> bool:
    """Whether a field of this name may give the type or the width of the vectors beside it."""
    return bool(_TYPE_FIELD.search(name) or _WIDTH_FIELD.search(name))


def stated_width(beside: Mapping[str, int]) -> int | None:
    """The number of values in a vector, if one of these fields gives it."""
    return next((value for name, value in beside.items() if _WIDTH_FIELD.search(name)), None)


def _stated_otherwise(beside: Mapping[str, Any], size: int) -> str | None:
    for name, value in beside.items():
        if _TYPE_FIELD.search(name) and isinstance(value, str):
            if _OTHER_TYPE.fullmatch(value.lower()) and value != "<f4":
                return f"{show(name)} says {show(value)}"
        elif _WIDTH_FIELD.search(name) and type(value) is int and 4 * value != size:
            return f"{show(name)} says {value:,} values"
    return None


def _doubt(sample: bytes, size: int) -> str | None:
    """Why these bytes may not be little-endian float32."""
    if size % 4:
        return "that is no whole number of float32"
    words = np.frombuffer(sample, "<u4", len(sample) // 4)
    # Zero, infinity and the usual NaN say nothing.
    telling = words[~np.isin(words & 0x7FFFFFFF, (0, 0x7F800000, 0x7FC00000))]
    if not len(telling):
        return None
    exponents = (telling >> 23 & 0xFF).astype(int) - 127
    typical = int(np.quantile(exponents, 0.9, method="higher"))
    # Trained vectors have a few dead values near zero, but never one far above the rest.
    is_near = np.mean(exponents >= typical - 12) >= 0.75 and exponents.max() <= typical + 24
    if not (is_near and -24 <= typical <= 24):
        return "as float32 their values would be absurd"
    if not size % 8 and len(telling) >= 4 and not (words[::2] & 0x1FFFFFFF).any():
        return "they look like float64"
    # The low half of a float32 is noise or zero. Here it may be a value like the high half.
    low, high = telling & 0xFFFF, telling >> 16
    if len(lows := np.flatnonzero(np.bincount(low[low != 0]))) >= 4:
        for other, shift, mask, reach in (("bfloat16", 7, 0xFF, 10), ("float16", 10, 0x1F, 3)):
            centre = np.median(high >> shift & mask)
            is_alike = np.mean(np.abs((lows >> shift & mask) - centre) <= reach) >= 0.85
            if is_alike and (other == "bfloat16" or len(lows) >= 7):
                return f"they look like {other}"
    return None
