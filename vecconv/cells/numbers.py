"""The look of a number in text, the type that keeps its digits, and why values do not parse."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.core.errors import DigitsLost, counted, show
from vecconv.core.options import ReadOptions
from vecconv.kernels import active
from vecconv.kernels.interface import Bytes, print_room
from vecconv.kernels.portable_numbers import are_ordinary
from vecconv.numeric.dtypes import holds_exactly

NUMBER = re.compile(
    rb"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf(?:inity)?|nan(?:\(\w*\))?)", re.IGNORECASE
)
SPREADSHEET_ERROR = re.compile(rb"#N/A|#[A-Z/0]++[!?]")
INTEGER = re.compile(rb"[+-]?\d+")
_EXACT_INTEGERS = np.float64(2**53)
_LONG_INTEGER = re.compile(rb"(?<![\w.])\d{16,308}+(?![\w.])")
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")


def is_number(text: bytes) -> bool:
    """With a decimal point or a decimal comma."""
    return NUMBER.fullmatch(text.replace(b",", b".")) is not None


def keeps_digits(options: ReadOptions) -> bool:
    """The kernels' `exact`: unless a type is asked for, float32 may not round a digit away."""
    return options.dtype is None


def text_dtype(options: ReadOptions, parse_sample: Callable[[], object] = bool) -> DType:
    """float32, unless a wider type is asked for, or parsing the sample as float32 loses digits."""
    if not keeps_digits(options):
        is_narrow = holds_exactly(np.dtype(np.float32), np.dtype(options.dtype))
        return np.dtype(np.float32 if is_narrow else np.float64)
    try:
        parse_sample()
    except DigitsLost:
        return np.dtype(np.float64)
    return np.dtype(np.float32)


def rounding_problem(text: Bytes, vectors: Array) -> str | None:
    """Name an integer in the text of these rows whose digits they do not give back."""
    if vectors.dtype.kind != "f" or are_ordinary(flat := vectors.reshape(-1)):
        return None
    large = set(np.abs(flat[np.abs(flat) >= _EXACT_INTEGERS]).tolist())
    for digits in _LONG_INTEGER.findall(text):
        value = float(digits)
        if value in large and Decimal(digits.decode()) not in (value, Decimal(repr(value))):
            return f"no float holds the integer {show(bytes(digits))}; --dtype float64 rounds it"
    return None


def digits_show_type(vectors: Array) -> bool:
    """Whether these rows, written as text, make the table that has them read back in their type."""
    if vectors.dtype != np.float64:
        return bool(vectors.dtype == np.float32)
    narrow, nothing = np.empty(vectors.shape[1], np.float32), (b"",)
    text = np.empty(print_room(vectors[:1], nothing, nothing), np.uint8).data
    try:
        for row in vectors:
            size = active.kernel.print_rows(row[None], nothing, nothing, b" ", text)
            active.kernel.parse_values(text[:size], narrow, b" ", b".", True)
    except DigitsLost:
        return True
    return False


def values_problem(fields: list[bytes], dim: int, dtype: DType) -> str:
    """Say why these fields are not `dim` numbers."""
    if fields and all(re.fullmatch(rb"\d+:\S+", field) for field in fields[:20]):
        return f"found sparse index:value pairs ({show(fields[0])}); only dense rows can be read"
    if b"..." in fields:
        return "found '...' among the values: the array was printed shortened, and the rest is lost"
    probe = np.empty(1, dtype)
    for number, field in enumerate(fields[: dim + 1], 1):
        if not NUMBER.fullmatch(field):
            found = show(field) if field else "nothing"
            return f"expected a number as value {number} of {dim}, found {found}"
        if not active.kernel.parse_values(field, probe, b" ", b"."):
            fits = active.kernel.parse_values(field, np.empty(1), b" ", b".")
            limit = f"{dtype}; --dtype float64 holds it" if fits else "float64"
            return f"value {number}, {show(field)}, is too large for {limit}"
    return f"expected {counted(dim, 'value')}, found {len(fields):,}"
