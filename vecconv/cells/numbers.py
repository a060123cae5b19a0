"""The look of a number in text, and what is wrong with values that do not parse."""

import re

import numpy as np

from vecconv.core.batch import DType
from vecconv.core.errors import counted, show
from vecconv.core.options import ReadOptions
from vecconv.kernels import active

NUMBER = re.compile(
    rb"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf(?:inity)?|nan(?:\(\w*\))?)", re.IGNORECASE
)
SPREADSHEET_ERROR = re.compile(rb"#N/A|#[A-Z/0]++[!?]")
INTEGER = re.compile(rb"[+-]?\d+")
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")


def is_number(text: bytes) -> bool:
    """With a decimal point or a decimal comma."""
    return NUMBER.fullmatch(text.replace(b",", b".")) is not None


def text_dtype(options: ReadOptions) -> DType:
    """Text is parsed straight to float64 if that is asked for, and otherwise to float32."""
    return np.dtype(np.float64 if str(options.dtype) == "float64" else np.float32)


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
            remedy = "; --dtype float64 holds more" if dtype == np.float32 else ""
            return f"value {number}, {show(field)}, is too large for {dtype}{remedy}"
    return f"expected {counted(dim, 'value')}, found {len(fields):,}"
