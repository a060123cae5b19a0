"""A file without vectors, in memory, as the lists and dicts that it has for some rows."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from vecconv.cells.keys import id_in, is_missing
from vecconv.core.batch import KEY_NAME
from vecconv.core.column import Column, concat_columns, plain
from vecconv.core.context import Context
from vecconv.core.errors import SeveralCollections
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import PlainReadOptions, ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats import npy
from vecconv.formats.pickled.cells import NotData
from vecconv.formats.pickled.format import Pickle
from vecconv.formats.pickled.nodes import ValueNode
from vecconv.formats.pickled.reading import load_pickle
from vecconv.formats.pickled.values import Budget, Instance
from vecconv.reading.database import open_database
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_file import open_file
from vecconv.roles import names
from vecconv.roles.beside import Link, Surroundings
from vecconv.roles.nodes import FEW, Form, Node, Path, dotted
from vecconv.roles.tables import FoundTable, Shape
from vecconv.stores.registry import store_at
from vecconv.streams.inputs import open_source, seekable

_MATRIX = FoundTable(Shape.LISTS, ("vectors",), Node())
_RECORDS = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{")
_NO_HEADING = re.compile(r"^(?!Unnamed: )(?:.*\d|.*\.\w{3,4}$|(?:\S+ ){5})")
_BETWEEN_TEXTS = (r"\r?\n", r"(?:\r?\n){1,2}[-=*#]{3,}(?:(?:\r?\n){1,2}|\Z)", r"(?:\r?\n){2,}")
_JSON = (".json", ".meta", ".metadata")
_DEEPEST = 4


@dataclass(frozen=True)
class PlainTable:
    rows: int
    columns: Mapping[str, Column]
    labels: list[str] | None = None
    """If it was a dict: the name of each entry."""
    file: str = ""
    model: str | None = None


def plain_options(read: ReadOptions) -> ReadOptions:
    options = PlainReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    return replace(options, dtype=np.dtype(np.float32))  # values, if it has any, are not used


def all_columns(reading: Reading) -> PlainTable:
    key_name = reading.schema.key_name or KEY_NAME
    parts = [
        (len(batch), {key_name: batch.keys, **batch.columns} if batch.keys else batch.columns)
        for batch in reading.batches
    ]
    columns: dict[str, Column] = {name: [] for name in reading.schema.columns}
    count = sum(rows for rows, _ in parts)
    return PlainTable(count, columns | concat_columns(parts), model=reading.schema.model)


def read_columns(file: Location, read: ReadOptions, context: Context, **told: Any) -> PlainTable:
    own = replace(context.for_part(), wants_columns=True, progress=None, allocate=np.empty)
    options, store = replace(plain_options(read), **told), store_at(file, None)
    opening = (
        open_database(store, file, options, own)
        if store
        else open_file(Inputs.of_file(file, None, options), own)
    )
    with own, opening as (_, reading):
        return replace(all_columns(reading), file=file.filename)


def read_tables(
    file: Location, rows: int | None, read: ReadOptions, context: Context
) -> list[PlainTable]:
    """All that a file may have for so many rows."""
    if (tables := read_entries(file, rows, read, context.notes)) is not None:
        return tables
    try:
        table = read_columns(file, read, context)
    except SeveralCollections as several:
        # A table for searching words repeats the rows of another, under a longer name.
        own = [n for n in several.names if not any(n.startswith(f"{m}_fts") for m in several.names)]
        tables = [read_columns(file, read, context, collection=name) for name in own]
        return [table for table in tables if table.rows == rows] or tables
    is_short = table.rows + 1 == rows and file.filename.lower().endswith((".csv", ".tsv"))
    if not (is_short and any(map(_NO_HEADING.search, table.columns))):
        return [table]
    table = read_columns(file, read, context, has_header=False)
    stem, (first, *rest) = split_suffix(file.filename)[0], table.columns.values()
    has_ids = rest and len({cell for cell in as_labels(first) if " " not in cell}) == rows
    others = {f"{stem}.{at}": column for at, column in enumerate(rest, 1)}
    return [replace(table, columns={KEY_NAME if has_ids else stem: first, **others})]


def read_entries(
    file: Location, rows: int | None, read: ReadOptions, notes: Notes
) -> list[PlainTable] | None:
    """The tables in a nested value or in lines, or None for a file that a format reads as rows."""
    with open_source(file, notes) as opened:
        is_pickle = bool(Pickle().sniff(opened, read))
        is_text = opened.filename.lower().endswith((".txt", *_JSON))
        is_text = is_text or (opened.filename.endswith(".jsonl") and opened.peek(1) == b'"')
        if not (is_pickle or is_text or opened.peek(6) == npy.MAGIC):
            return None
        with seekable(opened) as source:
            budget = Budget(source)
            value = load_pickle(source, budget) if is_pickle else _value_in(source, rows, read)
            if value is None:
                return None
            root = ValueNode(value, budget)
            found = list(_members((split_suffix(file.filename)[0],), root, rows, budget))
            tables = _tables(found, rows, root.plain if is_pickle else list, source.notes)
            return [replace(table, file=file.filename) for table in tables if table.columns]


def _value_in(source: Source, rows: int | None, read: ReadOptions) -> Any:
    if source.peek(6) == npy.MAGIC:
        header = npy.read_header(source)
        try:
            values = np.frombuffer(source.open(header.size).read(), header.dtype)
            values = values.reshape(header.shape, order="F" if header.by_columns else "C")
            values = values.astype(str) if values.dtype.kind == "S" else values
            return plain(values.reshape(-1) if values.shape[1:] == (1,) else values)
        except ValueError:
            raise source.error("the array is not what its header says; it is damaged") from None
    if _RECORDS.match(source.peek(100)):
        return None
    try:
        text = source.open().read().decode(read.encoding, read.encoding_errors).lstrip("\ufeff")
        if source.filename.lower().endswith(_JSON):
            match value := json.loads(text):
                case {"columns": [str(), *_] as header, "data": [list(), *_] as data}:
                    return [dict(zip(header, row, strict=True)) for row in data]
            return value
        if source.filename.endswith(".jsonl"):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, TypeError, RecursionError):
        return None  # its format's reader will say what it is
    ways = (re.split(gap, text.rstrip("\r\n")) for gap in _BETWEEN_TEXTS)
    if len(lines := next(ways)) != rows and rows and rows > 1:
        filled = (list(filter(None, texts)) for texts in ways)
        lines = next((texts for texts in filled if len(texts) == rows), lines)
    cells = re.split("[,;\t]", lines[0])
    is_table = text.startswith('{"') or (len(cells) > 1 and any(map(names.is_heading, cells)))
    return None if is_table else lines


def _members(
    path: Path, node: ValueNode, rows: int | None, budget: Budget
) -> Iterator[tuple[Path, ValueNode]]:
    """The lists and the dicts of entries, out of the tuples, dicts and objects that wrap them."""
    is_object = isinstance(node.raw, Instance) and node.form in (Form.OTHER, Form.OBJECT)
    if is_object:
        node = ValueNode(node.raw.attributes, budget)
    if len(path) <= _DEEPEST and (is_object or _is_wrapper(node, rows)):
        for name, child in node.parts:
            yield from _members((*path, name), child, rows, budget)
    else:
        yield path, node


def _is_wrapper(node: ValueNode, rows: int | None) -> bool:
    inner = node.children if node.count < FEW else []
    if node.is_list:
        is_pair = type(node.raw) is tuple or (
            rows != node.count and inner and inner[0].count == rows
        )
        return bool(is_pair and inner) and not any(child.is_scalar for child in inner)
    if not any(child.count for child in inner) or all(map(names.is_generated, node.names)):
        return False
    if len(inner) < 2 or not all(child.is_object for child in inner):
        return True
    shared = set.intersection(*(set(child.names) for child in inner))
    return all(map(names.is_generated, shared)) or inner[0].count == rows != node.count


def _tables(
    members: list[tuple[Path, ValueNode]], rows: int | None, as_data: Any, notes: Notes
) -> Iterator[PlainTable]:
    lists = [node.count for _, node in members if node.form in (Form.LIST, Form.FRAME)]
    if rows is None or (lists and rows not in lists):
        rows = max(lists or [node.count for _, node in members], default=0)
    quiet = Notes(notes.name, quiet=True)
    found = Surroundings(_MATRIX, rows, members, ReadOptions(key=""), quiet).neighbours(())
    linked = [each for each in found if each.link is not Link.SHARED]
    dicts = [m for m in members if m[1].is_object and not any(m[1] is n.node for n in linked)]
    columns: dict[str, Column] = {}
    for each in found if linked else ():
        if not (each.link is Link.SHARED and (each.node.is_object or each.path[-1] == "id")):
            cells = as_data(list(each.cells(_MATRIX.node, rows)))
            is_ids = each.link is Link.VOCABULARY and KEY_NAME not in columns
            own = _columns(
                (KEY_NAME,) if is_ids else each.path, cells, notes, _has_tuples(each.node)
            )
            columns |= {dotted((each.name, n)) if n in columns else n: c for n, c in own.items()}
    is_by_row = [each.link for each in linked] == [Link.BY_ROW]  # or by ids that look the same
    yield PlainTable(rows, columns, list(map(str, range(rows))) if is_by_row else None)
    for path, node in dicts:
        its = notes.about(notes.name)
        its.writes_all_columns &= node.count >= rows  # or it may be settings, which no row has
        own = _columns(path, as_data(list(node.cells())), its, _has_tuples(node))
        yield PlainTable(node.count, own, as_labels(as_data(list(node.labels()))))


def _has_tuples(node: Node) -> bool:
    return all(isinstance(row, ValueNode) and type(row.raw) is tuple for row in node.children)


def _columns(path: Path, cells: list[Any], notes: Notes, are_tuples: bool) -> dict[str, Column]:
    """Records give their fields, and anything else is one column."""
    name = dotted(path) if path[-1].isdigit() else path[-1]
    if what := next((cell for cell in cells if type(cell) is NotData), None):
        notes.leave_out(name, what)
        return {}
    if str in (kinds := set(map(type, cells))) and float in kinds:
        cells = [None if is_missing(cell) else cell for cell in cells]  # pandas' mark for null
    if kinds == {list} and are_tuples and len(set(map(len, cells))) == 1:
        places = enumerate(zip(*cells, strict=True))
        parts = (_columns((*path, str(at)), list(own), notes, False) for at, own in places)
        found = [item for part in parts for item in part.items()]
        if len(dict(found)) == len(found):
            return dict(found)
    if kinds - {type(None)} != {dict}:
        return {name: list(map(plain, cells)) if np.ndarray in kinds else cells}
    own = dict.fromkeys(chain.from_iterable(filter(None, cells)))
    if len(own) > 8 * max(len(cell or ()) for cell in cells):  # counts of words are no fields
        return {name: cells}
    columns: dict[str, Column] = {f: [(cell or {}).get(f) for cell in cells] for f in own}
    if all(cell is None for cell in columns.get(KEY_NAME, ())):  # as in LangChain's documents
        columns.pop(KEY_NAME, None)
    return columns


def as_labels(cells: Iterable[Any]) -> list[str]:
    """What cannot be an id gives ''."""
    return ["" if (found := id_in(cell)) is None else str(found) for cell in cells]
