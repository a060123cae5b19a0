"""Cells as text, for a column whose type its container lacks, and back again without loss.

A time, a decimal or bytes become plain text, and anything else JSON. A time outside the years
1 to 9999 is the count of its units since 1970.
"""

import base64
import json
import math
import re
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn, Column, to_arrow, values_of
from vecconv.core.notes import Notes
from vecconv.formats.support.arrow_paths import is_bytes, is_float, is_list, is_text
from vecconv.formats.support.json_cells import as_json, float_of, json_text
from vecconv.formats.support.text_cells import text_of

_CLOCK = re.compile(r"(?:(-?\d+) days?, )?(\d+):(\d\d):(\d\d)(?:\.(\d{1,9}))?")
_MOMENT = re.compile(
    r"(-?\d+-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?)(?:\.(\d{1,9}))?(?:Z|([+-])(\d\d):?(\d\d):?(\d\d)?)?"
)
_LONG_NUMBER = re.compile(r"[0-9][0-9.]{18}|[0-9][eE][-+]?[0-9]{3}")
_COUNT = re.compile(r"(?:<value out of range: )?(-?[0-9]+)>?")  # old stores have Arrow's wording
_PRINTED_DAYS = range(-719_162, 2_932_897)
_UNITS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def encoded(column: Column, kind: Any, notes: Notes) -> list[str | None]:
    """The texts of a column of this Arrow type, or of JSON's values if it has none."""
    if kind is None:
        return [None if v is None else as_json(v, notes).decode() for v in values_of(column)]
    cells = plain_cells(to_arrow(column, kind))
    return (
        cells
        if is_plain_text(kind)
        else [None if c is None else json_text(c).decode() for c in cells]
    )


def decoded(texts: list[str | None], kind: Any) -> Column:
    if kind is not None and is_plain_text(kind):
        return ArrowColumn(built_cells(texts, kind))
    cells = [None if text is None else parsed_json(text) for text in texts]
    return cells if kind is None else ArrowColumn(built_cells(cells, kind))


def json_or_text(text: Any) -> Any:
    """A cell of a column that `JSON_MARK` lists."""
    try:
        return parsed_json(text) if type(text) is str else text
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(text) if "\\ud" in text else text  # orjson refuses lone surrogates
    except (ValueError, RecursionError):
        return text


def parsed_json(text: str) -> Any:
    """orjson would round a number that a double or 64 bits cannot hold."""
    if _LONG_NUMBER.search(text):
        return json.loads(text, parse_float=float_of)
    return orjson.loads(text)


def _is_printed(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_timestamp(kind) or types.is_date(kind) or types.is_decimal(kind))


def _is_wrapped(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_dictionary(kind) or types.is_run_end_encoded(kind))


def is_plain_text(kind: Any) -> bool:
    """Whether its cells are encoded as text that is not JSON."""
    if hasattr(kind, "storage_type"):
        return is_plain_text(kind.storage_type)
    if _is_wrapped(kind):
        return is_plain_text(kind.value_type)
    return _is_printed(kind) or is_text(kind) or is_bytes(kind)


def _ticks(kind: Any) -> Any:
    """The integers that a time of day or a duration is counted in, or None for another type."""
    pa = pyarrow()
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return None


def _entries(kind: Any) -> Any:
    return pyarrow().struct([kind.key_field, kind.item_field])


def can_encode(kind: Any) -> bool:
    """A union's plain values do not show their member, nor an object two fields of one name."""
    inner = getattr(kind, "storage_type", None) or (_is_wrapped(kind) and kind.value_type)
    fields = [kind.field(number) for number in range(kind.num_fields)]
    if pyarrow().types.is_union(kind) or len({field.name for field in fields}) < len(fields):
        return False
    return can_encode(inner) if inner else all(can_encode(field.type) for field in fields)


def respelled(cells: list[Any], kind: Any) -> list[Any]:
    """What CSV or JSON gave back for a column of this type, as `plain_cells` has it."""
    if not is_plain_text(kind):
        cells = [json.loads(c) if type(c) is str and c.startswith(("[", "{")) else c for c in cells]
    return [_respelled(cell, kind) for cell in cells]


def _respelled(cell: Any, kind: Any) -> Any:
    types = pyarrow().types
    if cell is None:
        return None
    if hasattr(kind, "storage_type"):
        return _respelled(cell, kind.storage_type)
    if _is_wrapped(kind):
        return _respelled(cell, kind.value_type)
    if types.is_struct(kind):
        named = cell if isinstance(cell, dict) else dict(zip(kind.names, cell, strict=True))
        return {field.name: _respelled(named.get(field.name), field.type) for field in kind}
    if kind.num_fields:
        return [_respelled(item, kind.field(0).type) for item in cell]
    if _ticks(kind) and (clock := _CLOCK.fullmatch(text_of(cell))):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups()[:4])
        return _count(seconds + 60 * (minutes + 60 * (hours + 24 * days)), clock[5], kind.unit)
    if types.is_temporal(kind) and (moment := _MOMENT.fullmatch(text_of(cell))):
        # Arrow parses no far year, no spare decimal and no offset with seconds.
        hours, minutes, seconds = (int(part or 0) for part in moment.groups()[3:])
        offset = (seconds + 60 * (minutes + 60 * hours)) * (-1 if moment[3] == "-" else 1)
        seconds = int(np.datetime64(moment[1], "s").astype(np.int64)) - offset
        if types.is_date32(kind):
            return str(seconds // 86_400)
        return str(_count(seconds, moment[2], getattr(kind, "unit", "ms")))
    if type(cell) is str and types.is_integer(kind):
        return int(cell)
    if type(cell) is str and types.is_boolean(kind):
        return {"true": True, "false": False}.get(cell, cell)
    if type(cell) is str and is_bytes(kind) and cell.startswith("\\x"):  # as COPY spells them
        cell = base64.b64encode(bytes.fromhex(cell[2:])).decode()
    return text_of(cell) if is_plain_text(kind) else cell


def _count(seconds: int, decimals: str | None, unit: str) -> int:
    nanoseconds = seconds * 10**9 + int((decimals or "").ljust(9, "0"))
    count, rest = divmod(nanoseconds * _UNITS_A_SECOND[unit], 10**9)
    if rest:
        raise ValueError("the time is finer than its unit")
    return count


def plain_cells(array: Any) -> list[Any]:
    """The values in JSON's types."""
    pa, kind = pyarrow(), array.type
    if getattr(kind, "extension_name", None) == "arrow.uuid":
        return [None if value is None else str(value) for value in array.to_pylist()]
    if hasattr(kind, "storage_type"):
        return plain_cells(array.storage)
    if pa.types.is_dictionary(kind):
        return plain_cells(array.dictionary_decode())
    if pa.types.is_run_end_encoded(kind):
        return plain_cells(pyarrow("compute").run_end_decode(array))
    if pa.types.is_map(kind):
        return plain_cells(array.cast(pa.list_(_entries(kind))))
    if is_list(kind) or pa.types.is_struct(kind):
        return _plain_nested(array)
    if pa.types.is_union(kind):
        return _plain_union(array)
    if _is_printed(kind):
        return array.cast(pa.string()).to_pylist() if pa.types.is_decimal(kind) else _times(array)
    values = list((array.view(_ticks(kind)) if _ticks(kind) else array).to_pylist())
    if is_bytes(kind):
        return [None if raw is None else base64.b64encode(raw).decode() for raw in values]
    if is_float(kind):
        return [v if v is None or math.isfinite(v) else str(v) for v in values]
    return [value and list(value) for value in values] if pa.types.is_interval(kind) else values


def _times(array: Any) -> list[str | None]:
    pa, kind = pyarrow(), array.type
    unit = getattr(kind, "unit", "ms")
    a_day = 1 if kind.bit_width == 32 else 86_400 * _UNITS_A_SECOND[unit]
    # Arrow prints the first second of the nanoseconds' range, but cannot parse it.
    low, high = max(_PRINTED_DAYS.start * a_day, 10**9 - 2**63), _PRINTED_DAYS.stop * a_day
    in_utc = array.cast(pa.timestamp(unit, "+00:00")) if getattr(kind, "tz", 0) else array
    counts = array.view(f"int{kind.bit_width}").to_pylist()
    texts = zip(counts, in_utc.cast(pa.string()).to_pylist(), strict=True)
    return [text if n is None or low <= n < high else str(n) for n, text in texts]


def _built_times(cells: list[str | None], kind: Any) -> Any:
    pa, integers = pyarrow(), f"int{kind.bit_width}"
    far = [_COUNT.fullmatch(cell or "") for cell in cells]
    texts = pa.array([None if n else cell for n, cell in zip(far, cells, strict=True)], pa.string())
    counts = pa.array([n and int(n[1]) for n in far], integers)
    return pyarrow("compute").coalesce(texts.cast(kind).view(integers), counts).view(kind)


def _plain_union(array: Any) -> list[Any]:
    """Each cell as its type's code and its value."""
    cells = []
    for cell in array:
        member = array.type.field(array.type.type_codes.index(cell.type_code))
        cells.append([cell.type_code, *plain_cells(pyarrow().array([cell.value], member.type))])
    return cells


def _built_union(cells: list[Any], kind: Any) -> Any:
    pa = pyarrow()
    cells = [cell or (kind.type_codes[0], None) for cell in cells]
    members = [
        built_cells([value if own == code else None for own, value in cells], field.type)
        for code, field in zip(kind.type_codes, kind, strict=True)
    ]
    buffers = [None, pa.array([code for code, _ in cells], pa.int8()).buffers()[1]]
    buffers += [pa.array(range(len(cells)), pa.int32()).buffers()[1]] * (kind.mode == "dense")
    return pa.Array.from_buffers(kind, len(cells), buffers, children=members)


def _plain_nested(array: Any) -> list[Any]:
    rows: list[Any]
    if is_list(array.type):
        items = iter(plain_cells(array.flatten()))
        rows = [list(islice(items, size or 0)) for size in array.value_lengths().to_pylist()]
    else:
        fields = dict(zip(array.type.names, map(plain_cells, array.flatten()), strict=True))
        rows = [{name: cells[row] for name, cells in fields.items()} for row in range(len(array))]
    valid = array.is_valid().to_pylist()
    return [row if is_valid else None for row, is_valid in zip(rows, valid, strict=True)]


def built_cells(cells: list[Any], kind: Any) -> Any:
    pa = pyarrow()
    if getattr(kind, "extension_name", None) == "arrow.uuid":
        raw = [cell and bytes.fromhex(cell.replace("-", "")) for cell in cells]
        return pa.ExtensionArray.from_storage(kind, pa.array(raw, kind.storage_type))
    if hasattr(kind, "storage_type"):
        return pa.ExtensionArray.from_storage(kind, built_cells(cells, kind.storage_type))
    if pa.types.is_dictionary(kind):
        return built_cells(cells, kind.value_type).dictionary_encode().cast(kind)
    if pa.types.is_run_end_encoded(kind):
        return pyarrow("compute").run_end_encode(
            built_cells(cells, kind.value_type), kind.run_end_type
        )
    if pa.types.is_union(kind):
        return _built_union(cells, kind)
    if kind.num_fields or pa.types.is_struct(kind):
        return _built_nested(cells, kind)
    if pa.types.is_decimal(kind):
        return pa.array(cells, pa.string()).cast(kind)
    if _is_printed(kind):
        return _built_times(cells, kind)
    if _ticks(kind):
        return pa.array(cells, _ticks(kind)).view(kind)
    if is_float(kind):
        return pa.array([cell if cell is None else float(cell) for cell in cells], "f8").cast(kind)
    if is_bytes(kind):
        cells = [None if cell is None else base64.b64decode(cell) for cell in cells]
    if pa.types.is_interval(kind):
        cells = [cell and tuple(cell) for cell in cells]
    return pa.array(cells, kind)


def _built_nested(cells: list[Any], kind: Any) -> Any:
    pa = pyarrow()
    valid = pa.array([cell is not None for cell in cells], pa.bool_()).buffers()[1]
    if pa.types.is_struct(kind):
        fields = [built_cells([(cell or {}).get(f.name) for cell in cells], f.type) for f in kind]
        return pa.Array.from_buffers(kind, len(cells), [valid], children=fields)
    lists = [[None] * getattr(kind, "list_size", 0) if cell is None else cell for cell in cells]
    items = built_cells(list(chain.from_iterable(lists)), kind.field(0).type)
    if pa.types.is_fixed_size_list(kind):
        return pa.Array.from_buffers(kind, len(cells), [valid], children=[items])
    width = "i8" if str(kind).startswith("large") else "i4"
    sizes = pa.array([0, *map(len, lists)], width)
    buffers = [valid, pyarrow("compute").cumulative_sum(sizes).buffers()[1]]
    buffers += [sizes.buffers()[1].slice(sizes.type.byte_width)] * ("_view<" in str(kind)[:16])
    return pa.Array.from_buffers(kind, len(cells), buffers, children=[items])
