"""Decimal text to numbers and back with NumPy alone, exactly as the native kernel does it."""

import re
from decimal import MAX_PREC, Context, Decimal

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import DigitsLost
from vecconv.kernels.interface import Bytes

_EXACT = Context(MAX_PREC)
_BLANKS = b" \t\r\n"
_DECIMAL_BYTES = b"0123456789+-.eE"
_NOT_FINITE = re.compile(rb"([+-]?(?:inf|infinity|nan))(?:(?<=nan)\(\w*\))?", re.IGNORECASE)


def parse_values(
    data: Bytes, out: Array, separator: bytes, point: bytes, exact: bool = False, /
) -> bool:
    text = bytes(data)
    if point != b".":
        if b"." in text:
            return False
        text = text.replace(point, b".")
    if b"\v" in text or b"\f" in text or b"_" in re.sub(rb"\(\w*\)", b"", text):
        return False  # Python's split and float would let these through
    tokens = text.split() if separator == b" " else text.split(separator)
    if len(tokens) != out.size:
        return False
    named = set()
    if text.translate(None, _DECIMAL_BYTES + _BLANKS + separator):
        for index, token in enumerate(tokens):
            if match := _NOT_FINITE.fullmatch(token.strip(_BLANKS)):
                tokens[index] = match[1]
                named.add(index)
    try:
        wide = np.fromiter(map(float, tokens), np.float64, len(tokens))
    except ValueError:
        return False
    values = wide if out.dtype == np.float64 else _round_once(wide, tokens)
    if not named.issuperset(np.flatnonzero(np.isinf(wide if exact else values)).tolist()):
        return False
    if exact and values is not wide and not _keeps_digits(values, wide, tokens):
        raise DigitsLost
    out[...] = values.reshape(out.shape)
    return True


def are_ordinary(values: Array) -> bool:
    """They are finite, and too small to be integers that were rounded."""
    return float(values.min(initial=0)) > -(2**53) and float(values.max(initial=0)) < 2**53


def _keeps_digits(values: Array, wide: Array, tokens: list[bytes]) -> bool:
    sizes = np.fromiter(map(len, tokens), np.int64, len(tokens))
    errors = np.abs(wide - values, where=np.isfinite(wide), out=np.zeros_like(wide))
    # A token has no more digits than bytes.
    is_near = errors * 10.0 ** np.minimum(sizes, 20) <= np.abs(wide) / 2
    doubtful = np.flatnonzero(~is_near & (errors > 0)).tolist()
    return all(_keeps(values[index], Decimal(tokens[index].decode())) for index in doubtful)


def _keeps(value: np.float32, written: Decimal) -> bool:
    if np.isinf(value):
        return False
    exponent = written.as_tuple().exponent
    error = _EXACT.subtract(written, Decimal.from_float(float(value))).copy_abs()
    if error <= Decimal((0, (5,), int(exponent) - 1)):
        return True
    return written.as_tuple() == Decimal(np.format_float_scientific(value, trim="-")).as_tuple()


def _round_once(wide: Array, tokens: list[bytes]) -> Array:
    """To float32. A second rounding errs only where the first landed halfway between floats."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        below = np.nextafter(wide, -np.inf).astype(np.float32)
        above = np.nextafter(wide, np.inf).astype(np.float32)
        values = wide.astype(np.float32)
    for index in np.flatnonzero(below < above).tolist():
        exact, rounded = Decimal(tokens[index].decode()), Decimal.from_float(wide[index])
        if exact != rounded and _is_halfway(wide[index], below[index], above[index]):
            values[index] = above[index] if exact > rounded else below[index]
    return values


def _is_halfway(value: float, below: float, above: float) -> bool:
    low, high = (min(max(float(side), -(2.0**128)), 2.0**128) for side in (below, above))
    return bool(value == (low + high) / 2)


def print_values(row: Array, separator: bytes) -> bytes:
    if row.dtype == np.float32:
        # NumPy finds the shortest digits; repr lays them out the same in every NumPy version.
        with np.printoptions(legacy=False):
            texts = [repr(float(text)) for text in row.astype(str).tolist()]
        for index in np.flatnonzero(np.abs(row) >= 1 << 24).tolist():
            texts[index] = repr(float(row[index]))
    else:
        texts = list(map(repr, row.tolist()))
    for index in np.flatnonzero(np.isnan(row) & np.signbit(row)).tolist():
        texts[index] = "-nan"
    return separator.decode().join(texts).encode()
