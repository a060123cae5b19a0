"""Holding a keyword argument to the type that its option declares."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from vecconv.core.errors import UsageError, show

_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    os.PathLike: "a path",
    Mapping: "a dict",
}


def as_declared(name: str, value: Any, declared: Any) -> Any:
    """The value, with NumPy's numbers as Python's. A value of another type is refused."""
    choices = get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)
    kinds = [get_origin(choice) or choice for choice in choices]
    if Any in kinds or (value is None and NoneType in kinds):
        return value
    is_truth = type(value).__name__ == "bool"  # NumPy's too, which --help must not import
    for kind in kinds:
        if kind is bool:
            if is_truth or value is None or (isinstance(value, Integral) and value in (0, 1)):
                return bool(value)
        elif kind in (int, float):
            method = "__index__" if kind is int else "__float__"
            is_array = getattr(value, "shape", ()) != ()
            if hasattr(value, method) and not (is_truth or is_array or isinstance(value, str)):
                return kind(value)
        elif kind in _WORDS:
            if isinstance(value, kind):
                return value
        elif kind is not NoneType and isinstance(value, Iterable) and not isinstance(value, bytes):
            return value
    wanted = dict.fromkeys(_WORDS.get(kind, "a list") for kind in kinds if kind is not NoneType)
    found = "None" if value is None else f"the {type(value).__name__} {show(str(value))}"
    raise UsageError(f"{name} must be {' or '.join(wanted)}, not {found}")
