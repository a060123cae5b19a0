"""The types that values may have, and casts between them."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.core.errors import UsageError, suggest
from vecconv.kernels import active

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")


def dtype_named(name: str) -> DType:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (teaches NumPy the name)
    return np.dtype(name)


def requested_dtype(request: Any) -> DType | None:
    """The `dtype` option: a name, or anything that NumPy takes for a type."""
    if request is None:
        return None
    try:
        name = request if isinstance(request, str) else np.dtype(request).name
    except (TypeError, ValueError):
        name = repr(request)
    if name not in (choices := (*FLOATS, "int8")):
        raise UsageError(f"--dtype cannot be {name!r}; {suggest(name, choices)}")
    return dtype_named(name)


def is_float(dtype: DType) -> bool:
    return dtype.char in "fde" or dtype.name in FLOATS  # a name is slow to make


def all_finite(block: Array) -> bool:
    """As integers, NaN and infinity are the largest of their sign. Unlike `isfinite`, this needs
    no array of answers, and is as quick for the 16-bit types as for the others."""
    if not is_float(block.dtype):
        return True
    if block.dtype == np.float32 and block.flags.c_contiguous:
        return active.kernel.all_finite(block)
    signed, unsigned = f"i{block.itemsize}", f"u{block.itemsize}"
    positive, negative = np.array([np.inf, -np.inf], block.dtype).view(unsigned).tolist()
    largest_positive = int(block.view(signed).max(initial=0))
    return bool(largest_positive < positive and int(block.view(unsigned).max(initial=0)) < negative)


def little_endian_bytes(block: Array) -> memoryview:
    block = block if sys.byteorder == "little" else block.byteswap()
    return np.ascontiguousarray(block).reshape(-1).view(np.uint8).data


def swap_if_big_endian(block: Array) -> None:
    """Turn little-endian bytes into this machine's values, in place."""
    if sys.byteorder != "little":
        block.byteswap(inplace=True)


def holds_exactly(target: DType, source: DType) -> bool:
    # NumPy calls the cast of int64 to float64 safe, but it rounds.
    return target == source or (source.str[1:] != "i8" and bool(np.can_cast(source, target)))


def best_of(names: Sequence[str], source: DType) -> DType:
    """The smallest of the named types that holds `source` exactly, or else the first."""
    if source.name in names:
        return source
    exact = [dtype for dtype in map(dtype_named, names) if holds_exactly(dtype, source)]
    return min(exact, key=lambda dtype: dtype.itemsize, default=dtype_named(names[0]))


def cast(block: Array, dtype: DType) -> Array:
    """Round to the nearest value of `dtype`, once. `mismatches` shows what it cannot hold."""
    if block.dtype == dtype:
        return block
    to_bfloat, from_bfloat = (each.type.__name__ == "bfloat16" for each in (dtype, block.dtype))
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        if to_bfloat and not holds_exactly(np.dtype(np.float32), block.dtype):
            block = _to_odd_float32(block.astype(np.float64, copy=False))
        elif to_bfloat or from_bfloat:
            block = block.astype(np.float32, copy=False)
        return block.astype(dtype, copy=False)


def _to_odd_float32(block: Array) -> Array:
    """ml_dtypes goes through float32; rounding to odd first keeps that from rounding twice."""
    near = block.astype(np.float32)
    inexact = (near != block) & np.isfinite(near)
    bits = near.view(np.uint32)
    bits -= inexact & (np.abs(near) > np.abs(block))
    bits |= inexact
    return near


def to_decimals(block: Array, decimals: int) -> Array:
    """In float64."""
    wide = block.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        # Beyond this, there are no such decimals to round away, and scaling could overflow.
        rounded = np.where(np.abs(wide) < 2**53 / 10**decimals, wide.round(decimals), wide)
        if block.dtype == np.float64:
            # Scaling rounds these, and may make a tie of what is none: 2.675 is below 2.675.
            ties = wide * 10**decimals % 1 == 0.5
            rounded[ties] = [round(value, decimals) for value in wide[ties].tolist()]
    return rounded


def kernel_rounding(block: Array, divisors: Array | float, out: Array) -> float | None:
    """The largest error, if the kernel's `round_rows` has filled `out`."""
    if block.dtype != np.float32 or not block.size:
        return None
    column = np.full(len(block), divisors, np.float64)[:, None]
    error = active.kernel.round_rows(np.require(block, None, ("C", "A")), column, out)
    return error if error < np.inf else None


def mismatches(before: Array, after: Array) -> Array:
    """Where a cast overflowed, or changed a value on its way to an integer type."""
    if is_float(after.dtype):
        return np.asarray(np.isfinite(before) & ~np.isfinite(after))
    return np.asarray(before != after)


def largest_error(before: Array, after: Array) -> float:
    """The largest absolute difference between finite values."""
    with np.errstate(invalid="ignore"):
        if before.dtype == np.int64:
            rounded = np.minimum(after.astype(np.float64), np.nextafter(2.0**63, 0))
            return float(np.abs(rounded.astype(np.int64) - before).max(initial=0))
        exact = np.float32 if holds_exactly(np.dtype(np.float32), before.dtype) else np.float64
        if after.dtype == np.float16:
            after = _halves().take(after.view(np.uint16), mode="wrap")
        errors: Array = cast(after, np.dtype(exact)).astype(exact, copy=after.dtype == exact)
        errors -= cast(before, np.dtype(exact))
        return float(np.fmax.reduce(np.abs(errors, out=errors), axis=None, initial=0))


@cache
def _halves() -> Array:
    """Every float16 as float32. To look one up is quicker than NumPy's cast."""
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def shortest_values(vector: Array) -> list[float]:
    """Python numbers that print as the shortest decimals, not as all the digits of a float64."""
    if not is_float(vector.dtype) or vector.dtype == np.float64:
        return list(vector.tolist())
    return [float(str(value)) for value in vector.astype(np.float32)]
