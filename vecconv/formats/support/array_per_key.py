"""Files in which each array is one vector, and its name is the key."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import counted, listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.choosing import KeyCandidates, choose_key, is_key_name, is_usual_name
from vecconv.formats.support.named_arrays import NUMBERS, Stored, matrix_shape
from vecconv.numeric.dtypes import FLOATS, INTEGERS

# Among this many arrays, one called `vector` or `train` is a word like any other.
_MANY = 10
_NAME_COLUMN = "name"
_MOST_BATCH_ROWS = 2048

Fetch = Callable[[Sequence[str], Sequence[str]], Generator[tuple[Array, list[Any]], None, None]]
"""Given the names of arrays and of attributes, yields each array with its attributes' values."""


@dataclass(frozen=True)
class RowArrays:
    arrays: Mapping[str, Stored]
    names: list[str]
    """In the file's order, with those of a wrong shape."""
    dim: int
    group: str
    ending: str
    """What all the names start and end with, such as `proteins/` and `/mean`."""

    @property
    def shared_name(self) -> str | None:
        return self.ending[1:] or self.group[:-1] or None

    def fits(self, name: str) -> bool:
        return _row_width(self.arrays[name]) == self.dim

    def key(self, name: str) -> str:
        return name[len(self.group) : len(name) - len(self.ending)]


def find_row_arrays(
    source: Source, asked: str | None, arrays: Mapping[str, Stored], kind: str
) -> RowArrays | None:
    """The arrays that are rows, or None if one array is the table.

    `asked` may name their group, or the array that each key's own group has.
    """
    if asked is not None:
        group, ending = asked.rstrip("/") + "/", "/" + asked
        within = {n: a for n, a in arrays.items() if n.startswith(group) or n.endswith(ending)}
        if asked in arrays or not within:
            return None
        if (rows := _alike(within, least=1)) is None:
            _refuse_other_shapes(source, within, kind)
        return rows
    numbers = {n: a for n, a in arrays.items() if a.shape and a.type_name in NUMBERS}
    matrices = [name for name, array in numbers.items() if len(array.shape) > 1]
    has_table = any(_row_width(numbers[name]) is None for name in matrices)
    rows = None if has_table else _alike(arrays, least=2)
    if rows is not None and len(rows.names) >= _MANY:
        return rows
    if len(matrices) == 1 or any(map(_is_table_name, numbers)):
        return None
    if rows is None:
        _refuse_other_shapes(source, numbers, kind)
    return rows


def _is_table_name(name: str) -> bool:
    return name == "train" or (is_usual_name(name) and not is_key_name(name))


def _row_width(array: Stored) -> int | None:
    is_row = array.shape and not array.refusal and all(size == 1 for size in array.shape[:-1])
    return array.shape[-1] if is_row else None


def _alike(arrays: Mapping[str, Stored], least: int) -> RowArrays | None:
    """The arrays in the group that has the rows of the commonest width."""
    types = Counter(array.type_name for array in arrays.values() if _row_width(array))
    floats, integers = (sum(types[name] for name in names) for names in (FLOATS, INTEGERS))
    wanted = FLOATS if floats and (floats >= integers or integers < _MANY) else INTEGERS
    names = [name for name, array in arrays.items() if array.shape and array.type_name in wanted]
    widths = Counter(filter(None, (_row_width(arrays[name]) for name in names)))
    if not widths or max(widths.values()) < least:
        return None
    dim = widths.most_common(1)[0][0]
    fitting = [name for name in names if _row_width(arrays[name]) == dim]
    group = "".join(commonprefix(fitting).rpartition("/")[:2])  # noqa: RUF071
    ending = "".join(fitting[0].removeprefix(group).rpartition("/")[1:])
    if not (ending.startswith("/") and all(name.endswith(ending) for name in fitting)):
        ending = ""
    names = [name for name in names if name.startswith(group) and name.endswith(ending)]
    return RowArrays(arrays, names, dim, group, ending) if 2 * len(fitting) > len(names) else None


def _refuse_other_shapes(source: Source, arrays: Mapping[str, Stored], kind: str) -> None:
    """Say why arrays that may be named by keys are no table. The names are no remedy."""
    floats = {n: a.shape for n, a in arrays.items() if a.shape and a.type_name in FLOATS}
    matrices = {name: shape for name, shape in floats.items() if len(shape) > 1}
    shapes = matrices or floats
    differ = len(set(shapes.values())) > 1
    if len(shapes) < _MANY and not differ:
        return
    some = ", ".join(f"{show(name, 100)} {shapes[name]}" for name in list(shapes)[:5])
    some += f" and {len(shapes) - 5:,} more" * (len(shapes) > 5)
    if not matrices:
        raise source.error(f"its {kind}s differ in length, so they are not one table: {some}")
    if len({shape[-1] for shape in matrices.values()}) > 1:
        return
    remedy = "If they are separate tables, choose with --vector NAME"
    if (rows := _alike(arrays, least=2)) and rows.shared_name:
        remedy = f"--vector {rows.shared_name} reads the {kind}s that have one vector each"
    raise source.error(
        f"its {kind}s are 2-D{' and differ in length' * differ}, as with a vector per residue or "
        f"per token: {some}. A table has one vector for each key, so pool each {kind} first, as by "
        f"its mean. {remedy}"
    )


def row_arrays_reading(
    source: Source, rows: RowArrays, fetch: Fetch, options: ReadOptions
) -> Reading:
    good = list(filter(rows.fits, rows.names))
    kinds = {rows.arrays[name] for name in good}
    matrix_shape(source, rows.arrays[good[0]], f"the array {show(good[0])}")
    attributes = _shared_attributes(source, rows.arrays[good[0]], kinds)
    key = choose_key(source.notes, options.key or "", KeyCandidates(attributes), "attribute")
    _warn_of_unread(source, rows, options)
    columns = [name for name in attributes if name != key]
    name_column = _NAME_COLUMN
    while name_column in attributes:
        name_column = "_" + name_column
    schema = Schema(
        rows.dim,
        np.result_type(*(array.type_name for array in kinds)),
        has_keys=options.key != "",
        rows=len(good),
        columns=(*columns, *[name_column] * (key is not None)),
        key_name=key,
        vector_name=rows.shared_name,
    )

    def batches() -> Iterator[Batch]:
        wanted, step = good[: options.limit], min(source.batch_rows(schema), _MOST_BATCH_ROWS)
        _skip_or_refuse_others(source, rows, options)
        with closing(fetch(wanted, attributes)) as found:
            for start in range(0, len(wanted), step):
                keys = list(map(rows.key, wanted[start : start + step]))
                block = source.allocate((len(keys), rows.dim), schema.dtype)
                cells: dict[str, list[Any]] = {name: [] for name in attributes}
                for row, (values, own) in zip(block, found, strict=False):
                    row[:] = values.reshape(-1)
                    for name, value in zip(attributes, own, strict=True):
                        cells[name].append(value)
                if key is not None:
                    cells[name_column], keys = keys, _as_keys(source, cells.pop(key), keys, key)
                source.progress = (start + len(block)) / len(wanted)
                yield Batch(block, keys if schema.has_keys else None, cells)

    return Reading(schema, batches(), len(good))


def _shared_attributes(source: Source, first: Stored, kinds: set[Stored]) -> list[str]:
    shared = [name for name in first.attributes if all(name in a.attributes for a in kinds)]
    if others := {name for array in kinds for name in array.attributes}.difference(shared):
        source.notes.warn(f"attributes that some rows lack were not read: {listed(sorted(others))}")
    return shared


def _warn_of_unread(source: Source, rows: RowArrays, options: ReadOptions) -> None:
    if len(rows.names) < len(rows.arrays) and options.vector is None:
        read = set(rows.names)
        source.notes.warn(f"also holds {listed(n for n in rows.arrays if n not in read)}, not read")


def _skip_or_refuse_others(source: Source, rows: RowArrays, options: ReadOptions) -> None:
    good = 0
    for number, name in enumerate(rows.names, 1):
        if good == options.limit:
            return
        if rows.fits(name):
            good += 1
            continue
        array, place = rows.arrays[name], f"row {number}, key {show(rows.key(name))}"
        problem = f"expected {counted(rows.dim, 'value')}, found shape {array.shape}"
        problem = f"it {array.refusal}" if array.refusal else problem
        skip_or_refuse(source, options, problem, place, [good])


def _as_keys(source: Source, values: list[Any], names: list[str], attribute: str) -> list[str]:
    for name, value in zip(names, values, strict=True):
        if type(value) not in (str, int):
            problem = f"the attribute {show(attribute)} is neither text nor an integer"
            raise source.error(f"{problem}, so it cannot be the key", show(name))
    return list(map(str, values))
