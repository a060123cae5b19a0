"""pandas' frames, series and the arrays in them, as versions 1 to 3 pickle them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from vecconv.core.column import plain
from vecconv.formats.pickled.arrays import PickledType, Strided
from vecconv.formats.pickled.cells import NotData, as_array, as_cell, as_sequence, in_utc
from vecconv.formats.pickled.values import Budget, Instance, as_bytes, described
from vecconv.formats.support.arrow_tags import UNNAMED_INDEX

_MAX_NESTING = 8
_ARROW_OFFSETS = {"string": "<i4", "large_string": "<i8"}
_ARROW_FLOATS = {"halffloat": "<f2", "float": "<f4", "double": "<f8"}
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


@dataclass
class Frame:
    """Each column is an array in the file, a sequence of inert values, or why it is not read."""

    rows: int
    columns: dict[str, Any]
    index: dict[str, Any]
    """Its levels; none if it only counts the rows."""


def is_frame(value: Any) -> bool:
    return isinstance(value, Instance) and value.attributes.get("_typ") in ("dataframe", "series")


def read_frame(frame: Instance, budget: Budget) -> Frame:
    try:
        return _frame(frame.attributes, budget)
    except NotData as error:
        raise budget.source.error(f"the frame's labels are {error}, which is not read") from None
    except _FAULTS:
        problem = "the frame is damaged, or not laid out as pandas 1 to 3 do"
        raise budget.source.error(problem) from None


def pandas_items(value: Any, budget: Budget) -> Sequence[Any] | None:
    """The values of an index or of one of pandas' arrays, if it is one that is read."""
    if isinstance(value, Instance) and value.name.startswith("pandas."):
        with suppress(NotData, *_FAULTS):
            return _values(value, budget)
    return None


def _frame(facts: dict[Any, Any], budget: Budget) -> Frame:
    manager = facts.get("_mgr") or facts["_data"]
    if manager.state is None:
        blocks, axes = [block.arguments[:2] for block in manager.arguments[0]], manager.arguments[1]
    else:
        stored = manager.state[3]["0.14.1"]
        blocks, axes = [(b["values"], b["mgr_locs"]) for b in stored["blocks"]], stored["axes"]
    rows, index = _index(axes[-1], budget)
    if facts["_typ"] == "series":
        name = as_cell(facts.get("_name", facts.get("name")), budget)
        names, found = ["" if name is None else str(name)], {0: _column(blocks[0][0], budget)}
    else:
        levels = [as_cell(_values(level, budget), budget) for _, level in _levels(axes[0], budget)]
        names, found = [".".join(map(str, parts)) for parts in zip(*levels, strict=True)], {}
        for values, places in blocks:
            is_slice = isinstance(places, Instance)
            numbers = range(len(names))[slice(*places.arguments)] if is_slice else None
            budget.spend(64 * (len(numbers) if numbers is not None else places.shape[0]))
            for order, number in enumerate(numbers or as_array(places, budget).tolist()):
                found[number] = _column(values, budget, order)
    if len(set(names)) < len(names):
        raise budget.source.error("more than one column of the frame has one name; rename them")
    columns = {name: found[number] for number, name in enumerate(names)}
    named = {
        UNNAMED_INDEX.format(n) if name is None or str(name) in columns else str(name): level
        for n, (name, level) in enumerate(index)
    }
    for column in [*columns.values(), *named.values()]:
        count = column.shape if isinstance(column, Strided) else None
        if not isinstance(column, NotData) and (count or (len(column),)) != (rows,):
            raise ValueError
    return Frame(rows, columns, named)


def _index(index: Instance, budget: Budget) -> tuple[int, list[tuple[Any, Any]]]:
    """The number of rows, and the name and values of each level."""
    levels = [(as_cell(name, budget), _values(v, budget)) for name, v in _levels(index, budget)]
    name, first = levels[0]
    is_counting = name is None and len(levels) == 1 and list(first) == list(range(len(first)))
    return len(first), [] if is_counting else levels


def _levels(index: Instance, budget: Budget) -> list[tuple[Any, Any]]:
    facts = index.arguments[1]
    if "levels" not in facts:
        return [(facts.get("name"), index)]
    parts = zip(facts["names"], facts["levels"], facts["codes"], strict=True)
    return [(name, _taken(_values(level, budget), codes, budget)) for name, level, codes in parts]


def _column(block: Any, budget: Budget, order: int = 0) -> Any:
    try:
        if isinstance(block, Strided):
            column = block.part(range(block.shape[0])[order]) if len(block.shape) == 2 else block
            return _values(column, budget) if column.dtype.hasobject else column
        return _values(block, budget, order)
    except NotData as error:
        return error


def _values(array: Any, budget: Budget, order: int = 0, depth: int = 0) -> Sequence[Any]:
    """Of any of pandas' arrays or indexes. `order` chooses a column, where it has several."""

    def inner(value: Any) -> Sequence[Any]:
        return _values(value, budget, order, depth + 1)

    if isinstance(array, Strided):
        array = array.part(range(array.shape[0])[order]) if len(array.shape) == 2 else array
        if not array.dtype.hasobject:
            return plain(as_array(array, budget))  # type: ignore[no-any-return]
    if (items := as_sequence(array, budget)) is not None:
        return items
    if isinstance(array, Instance) and depth < _MAX_NESTING:
        match array.class_name, array.arguments, array.state:
            case _, [_, {"start": int(start), "stop": int(stop), "step": int(step)}], _:
                budget.spend(8 * len(numbers := range(start, stop, step)))
                return list(numbers)
            case _, [_, {"data": data}], _:
                return inner(data)
            case _, _, {"_data": data, "_mask": mask}:
                return [
                    None if gone else v for v, gone in zip(inner(data), inner(mask), strict=True)
                ]
            case _, _, {"_pa_array": data} | {"_data": Instance() as data, "_dtype": Instance()}:
                return inner(data)
            case _, _, (
                [kind, Strided() as data, *_]
                | {"_dtype": kind, "_ndarray": data}
                | {"_dtype": kind, "_codes": data}
                | {"_dtype": kind, "_data": data}
            ):
                if isinstance(kind, PickledType) or kind.class_name in (
                    "StringDtype",
                    "NumpyEADtype",
                ):
                    return inner(data)
                if kind.class_name == "CategoricalDtype":
                    return _taken(inner(kind.attributes["categories"]), data, budget)
                if kind.class_name == "DatetimeTZDtype":
                    return [in_utc(moment) for moment in inner(data)]
                array = kind
            case "chunked_array", [list(chunks), _], _:
                return [value for chunk in chunks for value in inner(chunk)]
            case "_restore_array", [tuple(parts)], _:
                return _arrow_values(parts, budget, depth)
    raise NotData(described(array))


def _taken(values: Sequence[Any], codes: Strided, budget: Budget) -> list[Any]:
    return [None if code < 0 else values[code] for code in as_array(codes, budget).tolist()]


def _arrow_values(parts: tuple[Any, ...], budget: Budget, depth: int) -> list[Any]:
    """Text, numbers and lists of those, which need no pyarrow to read."""
    kind, count, _, first, buffers, children = parts[:6]
    budget.spend(8 * (first + count))
    name = kind.arguments[0] if kind.class_name == "type_for_alias" else kind.class_name
    valid, *raw = (b and _content(b.arguments[0], budget) for b in buffers)
    if min(first, count) < 0 or not isinstance(name, str) or depth > _MAX_NESTING:
        raise ValueError
    if name in _ARROW_OFFSETS or (name in ("list_", "large_list") and raw):
        size = "<i8" if name.startswith("large") else "<i4"
        ends = np.frombuffer(raw[0], size, first + count + 1)[first:] if count else np.zeros(1, int)
        whole: Any = raw[1] or b"" if raw[1:] else _arrow_values(children[0], budget, depth + 1)
        if ends[0] < 0 or ends[-1] > len(whole) or (np.diff(ends) < 0).any():
            raise ValueError
        values = [whole[start:end] for start, end in pairwise(ends.tolist())]
        values = [value.decode() for value in values] if name in _ARROW_OFFSETS else values
    elif name == "list_":  # of a fixed size
        width, whole = kind.arguments[1], _arrow_values(children[0], budget, depth + 1)
        if width < 1 or (first + count) * width > len(whole):
            raise ValueError
        values = [whole[row * width : (row + 1) * width] for row in range(first, first + count)]
    elif name == "bool":
        values = _bits(raw[0], first, count)
    elif name in _ARROW_FLOATS or name.removeprefix("u") in ("int8", "int16", "int32", "int64"):
        numbers = np.frombuffer(raw[0], _ARROW_FLOATS.get(name, name), first + count)[first:]
        values = list(numbers) if name in _ARROW_FLOATS else numbers.tolist()
    else:
        raise NotData(f"an Arrow array of {name[:40]!r}")
    if valid is None:
        return values
    present = _bits(valid, first, count)
    return [value if bit else None for value, bit in zip(values, present, strict=True)]


def _bits(raw: bytes, first: int, count: int) -> list[bool]:
    bits = np.unpackbits(np.frombuffer(raw, np.uint8), bitorder="little")
    return bits[first : first + count].astype(bool).tolist()  # type: ignore[no-any-return]


def _content(value: Any, budget: Budget) -> bytes:
    budget.spend(len(content := as_bytes(value)))
    return content
