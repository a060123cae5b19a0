"""Which of a pickle's tables, and which of its fields, has the vectors."""

from collections.abc import Iterator
from dataclasses import dataclass

from vecconv.core.errors import listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.documents.names import says_id, says_one_vector, says_vectors
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData
from vecconv.formats.pickled.evidence import FEW
from vecconv.formats.pickled.refusals import (
    POOL,
    none_found,
    refuse_stand_in,
    unknown_error,
    unknown_in,
)
from vecconv.formats.pickled.tables import Contents, Table, name_of
from vecconv.formats.pickled.values import Budget
from vecconv.formats.pickled.vectors import (
    Matrix,
    RowVectors,
    is_vector,
    numbers_in,
    sample,
)
from vecconv.formats.support.arrow_vector_choice import numbered_series
from vecconv.formats.support.choosing import choose_vector, is_id_name
from vecconv.formats.support.named_arrays import NUMBERS, matrix_shape

_MANY = 10


@dataclass(frozen=True)
class Choice:
    table: Table
    fields: list[str]
    """One with a vector for each row, or one for each value."""
    name: str

    def vectors(self, budget: Budget) -> Matrix | RowVectors:
        first, *more = (self.table.fields[name] for name in self.fields)
        if type(first) is not Strided:
            return RowVectors(first, budget)
        budget.spend(sum(part.nbytes for part in (first, *more)))
        if len(first.shape) == 1:
            if first.dtype.kind in "iu" and more and all(p.dtype.kind == "f" for p in more):
                budget.source.notes.warn(
                    f"the column {show(self.fields[0])} has integers, unlike the rest, but was "
                    f"read as a value; --key {self.fields[0]} reads it as the keys"
                )
            return Matrix.of_columns([first, *more])
        matrix_shape(
            budget.source, first.stored, f"the array {show(self.name)}".removesuffix(" ''")
        )
        return Matrix([first.with_axes([0, len(first.shape) - 1])])

    @property
    def has_only_integers(self) -> bool:
        values = self.table.fields[self.fields[-1]]
        if type(values) is not Strided:
            values = next(filter(None, map(numbers_in, sample(values))), ())
        if type(values) is Strided:
            return values.dtype.kind in "iub" and values.dtype.itemsize > 1
        return all(type(value) is int for value in values[:64])


def choose_vectors(source: Source, found: Contents, options: ReadOptions, kind: str) -> Choice:
    tables = [part for table in found.tables for part in _or_its_entries(table, found, options)]
    choices = {c.name: c for table in tables for c in _choices(table, options)}
    if (asked := options.vector) is not None:
        return _as_asked(source, found, choices, asked, kind)
    named = [name for name in choices if says_vectors(tuple(name.split(".")))]
    if not named:
        refuse_stand_in(source, found)
    if not choices:
        return _floats_of_frame(source, found)
    if len(choices) == 1 and not next(iter(choices.values())).table.has_names:
        return next(iter(choices.values()))
    if "" in choices or len(named) == 1:
        return choices[named[0] if named else ""]
    widths = {c.table.fields[""].shape[-1:] for c in choices.values() if _is_array(c)}
    if len(choices) >= _MANY and len(widths) <= 1 and not any(map(is_weight, choices)):
        raise source.error(f"{POOL}; --vector NAME reads one of {listed(choices, 3)}")
    integers = [name for name, choice in choices.items() if choice.has_only_integers]
    return choices[choose_vector(source.notes, None, list(choices), kind, integers)]


def names_one_row(name: str) -> bool:
    """Of a single value."""
    return says_id(name) or name == "label"


def _or_its_entries(table: Table, found: Contents, options: ReadOptions) -> list[Table]:
    """A few named vectors beside an id, as one for each layer, are the fields of one row."""
    if table.entries is None or table.rows >= FEW or "" not in table.fields or not table.path:
        return [table]
    parts = [
        Table((*table.path, name_of(entry)), 1, {"": [vector]})
        for entry, vector in zip(table.entries, table.fields[""], strict=True)
    ]
    if options.vector is not None:
        return [p for p in parts if _joined(p, "") == options.vector] or [table]
    is_one_row = any(
        path[:-1] == table.path[:-1] and isinstance(value, str | int) and names_one_row(path[-1])
        for path, value in found.others.items()
    )
    return parts if is_one_row and not _says_many(table.path) else [table]


def _says_many(path: tuple[str, ...]) -> bool:
    return says_vectors(path) and not says_one_vector(path)


def _is_array(choice: Choice) -> bool:
    return type(choice.table.fields.get("")) is Strided


def is_weight(name: str) -> bool:
    return "weight" in name.rpartition(".")[2]


def _joined(table: Table, field: str) -> str:
    return ".".join([*table.path, *filter(None, [field])])


def _number_columns(table: Table) -> list[str]:
    columns = {n: c for n, c in table.fields.items() if n not in (table.index or ())}
    flat = {n: c for n, c in columns.items() if type(c) is Strided and len(c.shape) == 1}
    return [name for name, column in flat.items() if column.dtype.name in NUMBERS]


def _choices(table: Table, options: ReadOptions) -> Iterator[Choice]:
    for name, cells in table.fields.items():
        if type(cells) is Strided:
            holds_vectors = len(cells.shape) > 1
        else:
            holds_vectors = not isinstance(cells, NotData) and any(map(is_vector, sample(cells)))
        if holds_vectors and (name != options.key or not name):
            yield Choice(table, [name], _joined(table, name))
    numbers = [name for name in _number_columns(table) if name != options.key]
    for pattern, names in numbered_series(numbers).items():
        if names:
            yield Choice(table, names, _joined(table, pattern))


def _as_asked(
    source: Source, found: Contents, choices: dict[str, Choice], asked: str, kind: str
) -> Choice:
    """A path may be given in full, or by its end."""
    ends_so = [name for name in choices if name.endswith(f".{asked}")]
    if asked in choices or len(ends_so) == 1:
        return choices[asked if asked in choices else ends_so[0]]
    for table in found.tables:
        if set(names := asked.split(",")) <= set(_number_columns(table)):
            return Choice(table, list(dict.fromkeys(names)), asked)
    for path, value in found.others.items():
        if ".".join(path) == asked and is_vector(value):
            return Choice(Table(path, 1, {"": [value]}), [""], asked)
        if ".".join(path) == asked and (unknown := unknown_in(value, found.budget)):
            raise unknown_error(source, asked, unknown)
    if not choices:
        raise none_found(source, found)
    if list(choices) == [""]:
        raise source.error(f"has no {kind} {show(asked)}; it is one table, so leave --vector out")
    return choices[choose_vector(source.notes, asked, list(choices), kind)]


def _floats_of_frame(source: Source, found: Contents) -> Choice:
    """Floats with nothing beside them but one key, as in: word, x, y, z."""
    for table in found.tables:
        numbers = [name for name in _number_columns(table) if not is_id_name(name)]
        floats = [name for name in numbers if table.fields[name].dtype.kind in "fV"]
        others = len(table.fields) - len(table.index or ()) - len(floats)
        if len(floats) >= 2 and others <= 1 and len(found.tables) == 1:
            source.notes.warn(
                f"the columns {listed(floats)} were taken as the values of each vector"
            )
            return Choice(table, floats, _joined(table, ""))
    raise none_found(source, found)
