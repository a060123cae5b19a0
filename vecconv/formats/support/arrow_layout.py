"""Which columns of an Arrow table are the vectors, the keys and the others."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import DType
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.choosing import (
    KeyCandidates,
    choose_key,
    choose_vector,
    is_never_vectors,
    refuse_stand_in,
)

_NUMBERED = re.compile(r"(.*?)([0-9]{1,7})", re.DOTALL)
_NUMPY_NAMES = {"halffloat": "float16", "float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Layout:
    vector: list[str]
    """One column of lists, or a column for each value."""
    is_list: bool
    dtype: DType
    key: str | None
    integer_keys: bool
    others: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.vector, *([] if self.key is None else [self.key]), *self.others]


def choose_layout(notes: Notes, schema: Any, options: ReadOptions) -> Layout:
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise notes.error(f"more than one column is named {show(repeated[0])}; rename them")
    types = {field.name: stored_type(field.type) for field in schema}
    vector = _choose_vector(notes, types, options.vector)
    is_list = _is_list_of_numbers(types[vector[0]])
    value_types = {types[name].value_type if is_list else types[name] for name in vector}
    for name in vector:
        del types[name]
    if options.vector is None:
        refuse_stand_in(notes, vector, [name for name in types if name != options.key])
    key = _choose_key(notes, types, options.key)
    others = [name for name in types if name != key]
    # With a wrong name all are left in, for the message that lists them.
    if (kept := options.kept_columns) is not None and set(kept) <= set(others):
        others = list(dict.fromkeys(kept))
    integer_keys = key is not None and _is_whole(types[key])
    return Layout(vector, is_list, _common_dtype(value_types), key, integer_keys, others)


def stored_type(kind: Any) -> Any:
    """Without the wrapping of a dictionary or an extension, such as a tensor."""
    if getattr(kind, "extension_name", "arrow.uuid") != "arrow.uuid":
        return kind.storage_type
    return kind.value_type if pyarrow().types.is_dictionary(kind) else kind


def is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def is_bytes(kind: Any) -> bool:
    return str(kind) in ("binary", "large_binary", "binary_view")


def is_number(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_floating(kind) or types.is_integer(kind))


def _is_whole(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_integer(kind) or (types.is_decimal(kind) and kind.scale == 0))


def _is_list_of_numbers(kind: Any) -> bool:
    lists = ("list<", "large_list<", "fixed_size_list<", "list_view<", "large_list_view<")
    return str(kind).startswith(lists) and is_number(kind.value_type)


def _choose_vector(notes: Notes, types: dict[str, Any], asked: str | None) -> list[str]:
    choices = {name: [name] for name, kind in types.items() if _is_list_of_numbers(kind)}
    numbers = [name for name, kind in types.items() if is_number(kind)]
    if asked is not None and asked not in choices and set(asked.split(",")) <= set(numbers):
        return list(dict.fromkeys(asked.split(",")))
    series = _numbered_series(numbers)
    for prefix, numbered in series.items():
        first = min(numbered)[0]
        if first <= 1 and [n for n, _ in sorted(numbered)] == list(
            range(first, first + len(numbered))
        ):
            choices.setdefault(f"{prefix}*", [name for _, name in sorted(numbered)])
    if choices and asked is None and all(map(is_never_vectors, choices)):
        refuse_stand_in(notes, list(choices), list(types))
    if choices:
        return choices[choose_vector(notes, asked, list(choices), "column")]
    floats = [name for name in numbers if not _is_whole(types[name])]
    # Floats with nothing beside them but one key, as in: word, x, y, z.
    if asked is None and not series and len(floats) >= max(2, len(types) - 1):
        notes.warn(f"the columns {listed(floats)} were taken as the values of each vector")
        return floats
    found = listed([f"{name}: {kind}" for name, kind in types.items()])
    raise notes.error(
        f"found no column that holds lists of numbers, nor numbered columns without a gap, among "
        f"{found}; name a column for each value with --vector A,B,C"
    )


def _numbered_series(names: list[str]) -> dict[str, list[tuple[int, str]]]:
    """Columns such as d0, d1, d2, by what their names share."""
    series: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault(match[1], []).append((int(match[2]), name))
    return {prefix: numbered for prefix, numbered in series.items() if len(numbered) > 1}


def _choose_key(notes: Notes, types: dict[str, Any], asked: str | None) -> str | None:
    texts = [name for name, kind in types.items() if is_text(kind)]
    by_name_only = [
        name
        for name, kind in types.items()
        if _is_whole(kind) or is_bytes(kind) or str(kind) == "extension<arrow.uuid>"
    ]
    return choose_key(notes, asked, KeyCandidates(texts, by_name_only), "column")


def _common_dtype(kinds: set[Any]) -> DType:
    dtypes = [np.dtype(_NUMPY_NAMES.get(str(kind), str(kind))) for kind in kinds]
    return np.result_type(*(np.int64 if dtype == np.uint64 else dtype for dtype in dtypes))
