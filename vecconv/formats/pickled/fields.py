"""The keys and the columns of a pickle's table: its own fields, and what lies beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vecconv.core.column import Column, plain
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.documents.names import says_id
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.beside import Beside, Shared, same_texts
from vecconv.formats.pickled.cells import NotData, as_array, as_cell
from vecconv.formats.pickled.keys import is_key_object, is_path, tuple_of
from vecconv.formats.pickled.tables import Contents, Table
from vecconv.formats.pickled.values import Budget, described
from vecconv.formats.pickled.vector_choice import Choice
from vecconv.formats.pickled.vectors import is_missing, sample
from vecconv.formats.support.arrow_layout import ENDS_IN_ID
from vecconv.formats.support.choosing import KeyCandidates, choose_key, is_key_name


@dataclass
class Fields:
    keys: Sequence[Any] | None = None
    """As the file has them."""
    key_name: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)


def fields_of(choice: Choice, found: Contents, options: ReadOptions, kind: str) -> Fields:
    table, budget, source = choice.table, found.budget, found.budget.source
    own = {name: cells for name, cells in table.fields.items() if name not in choice.fields}
    beside = Beside(choice, found, options)
    cells = {**beside.parallel, **own}
    result = Fields()
    if table.entries is not None and _entries_are_keys(table.entries, cells, options):
        result.keys = table.entries
    else:
        entries = _entry_fields(table.entries, cells, budget) if table.entries else {}
        if table.entries and tuple_of(table.entries[0]):
            cells |= entries  # so that one of their parts may be the key
        result.key_name = _key_name(source, table, cells, options, kind)
        if result.key_name is None and options.key is None:
            result.key_name = _integer_keys(table, cells, beside.vocabularies, budget)
        cells |= entries
        if result.key_name is not None:
            result.keys = _values(cells.pop(result.key_name), budget, source)
    for name, value in beside.shared.items():
        cells[f"document.{name}" if name in cells or name == result.key_name else name] = value
    kept = options.kept_columns
    for name, values in cells.items():
        try:
            is_wanted = kept is None or name in kept
            result.columns[name] = _column(values, budget) if is_wanted else [None] * table.rows
        except NotData as what:
            source.notes.warn(f"the column {show(name)} was left out, as it holds {what}")
    return result


def _entries_are_keys(entries: list[Any], cells: dict[str, Any], options: ReadOptions) -> bool:
    """Unless they only number records that have ids. A record's own copy of its key is dropped."""
    if options.key is not None or all(map(tuple_of, entries)):
        return False
    ids = [n for n, c in cells.items() if n.strip().lower() == "id" and type(c) is list]
    if ids and same_texts(entries, cells[ids[0]]):
        return False if len(ids) > 1 else bool(cells.pop(ids[0]))
    return not (ids and all(type(name) is int for name in sample(entries)))


def _entry_fields(entries: list[Any], cells: dict[str, Any], budget: Budget) -> dict[str, Any]:
    """The names of a dict's entries as a column. Tuples, such as (text, model), give several."""
    name = "index" if type(next(iter(entries), None)) is int else "key"
    name = f"entry {name}" if name in cells else name
    if not all(tuples := list(map(tuple_of, entries))):
        return {name: entries}
    budget.spend(64 * sum(map(len, tuples)))
    return Contents(budget).fields([dict(enumerate(parts)) for parts in tuples], f"{name}.")


def _integer_keys(
    table: Table, cells: dict[str, Any], vocabularies: list[str], budget: Budget
) -> str | None:
    """Those of a dict of key to row, or the only thing beside the vectors if it has no name."""
    usable = [name for name in cells if _held(cells[name]) == "integers"]
    if len(found := [name for name in vocabularies if name in usable]) == 1:
        return found[0]
    if len(cells) != 1 or not usable or not (name := usable[0]).isdigit() or table.index:
        return None
    values = _values(cells[name], budget, budget.source)
    if len({value for value in values if type(value) is int}) < len(values):
        return None
    if name != "0":
        budget.source.notes.warn(
            "the distinct integers after the vectors were read as their keys; --key '' reads "
            "them as a column"
        )
    return name


def _key_name(
    source: Source, table: Table, cells: dict[str, Any], options: ReadOptions, kind: str
) -> str | None:
    texts, integers, unusable = [], [], {}
    for name, values in cells.items():
        match _held(values):
            case "text":
                texts.append(name)
            case "integers":
                integers.append(name)
            case "whole floats" if name == options.key or says_id(name):
                integers.append(name)
            case held:
                unusable[name] = held
    asked = options.key
    if asked is not None and asked not in cells:
        asked = next(
            (n for n in cells if f".{asked}".endswith(f".{n}") or n.endswith(f".{asked}")), asked
        )
    if asked is None and not any(map(is_key_name, cells)):
        usable = [*texts, *integers]
        ids = [name for name in usable if says_id(name.rpartition(".")[2])]
        if table.index and len(table.index) == 1 and (index := table.index[0]) in usable:
            is_meant = len(cells) == 1 and not index.startswith("__")
            if index in texts or is_meant or ENDS_IN_ID.search(index):
                return index
        if len(ids) == 1 or (
            not table.has_names and "0" in usable and (len(cells) == 1 or "0" in texts)
        ):
            return ids[0] if ids else "0"
    return choose_key(source.notes, asked, KeyCandidates(texts, integers, unusable), kind)


def _held(values: Any) -> str:
    if isinstance(values, NotData):
        return str(values)
    if type(values) is Strided:
        if len(values.shape) == 1 and values.dtype.kind in "USiuf":
            return {"U": "text", "S": "text", "f": "whole floats"}.get(
                values.dtype.kind, "integers"
            )
        return f"values of type {values.dtype.name}"
    first = sample(values)
    if any(isinstance(value, str) or is_path(value) for value in first):
        return "text"
    if first and all(type(value) in (int, bytes) or is_key_object(value) for value in first):
        return "integers"
    if first and all(type(value) is float and value.is_integer() for value in first):
        return "whole floats"
    return described(first[0]) if first else "only nulls"


def _values(values: Any, budget: Budget, source: Source) -> Sequence[Any]:
    try:
        return plain(as_array(values, budget)) if type(values) is Strided else values  # type: ignore[no-any-return]
    except NotData as what:
        raise source.error(
            f"the keys are {what}; --key '' reads the vectors without them"
        ) from None


def _column(values: Any, budget: Budget) -> Column:
    if isinstance(values, NotData):
        raise values
    if isinstance(values, Shared):
        return [as_cell(values.value, budget)] * values.rows
    if type(values) is Strided:
        return plain(as_array(values, budget))  # type: ignore[no-any-return]
    cells = [as_cell(value, budget) for value in values]
    if not any(type(cell) is float and cell == cell for cell in cells) and not all(
        map(is_missing, cells)
    ):
        return [None if is_missing(cell) else cell for cell in cells]
    return cells
