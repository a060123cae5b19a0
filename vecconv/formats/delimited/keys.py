"""Which column of a CSV or TSV file has the keys, and whether those are integer ids."""

import re
from collections.abc import Sequence
from typing import Literal

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.delimited.columns import Columns
from vecconv.formats.delimited.syntax import Cell
from vecconv.formats.support.choosing import KeyCandidates, choose_key, is_key_name
from vecconv.formats.support.numbers import mostly_distinct
from vecconv.formats.support.text_cells import is_integer

IdSpelling = Literal["integer", "float"]

# One missing id makes pandas write all the others as floats. Spreadsheets print long ones so.
_FLOAT_ID = re.compile(r"-?(?:0|[1-9]\d{0,19})\.0|-?[1-9](?:\.\d++)?[eE]\+\d\d", re.ASCII)


def key_by_name(columns: Columns, among: list[int], leading: int | None = None) -> int | None:
    """The column that `--key`, a usual name or being the only text makes the keys."""
    kinds = {columns.names[column]: columns.kind(column) for column in among}
    unusable = {
        columns.names[column]: "only empty cells"
        for column in among
        if columns.sample.rows
        and not any(b"".join(row.cells[column : column + 1]) for row in columns.sample.rows)
    }
    found = KeyCandidates(
        [name for name, kind in kinds.items() if kind == "text"],
        [name for name, kind in kinds.items() if kind != "text" and name not in unusable],
        unusable,
        None if leading is None else columns.names[leading],
    )
    name = choose_key(columns.notes, columns.options.key, found, "column")
    return None if name is None else columns.places[name]


def key_beside(columns: Columns, values: list[int], among: list[int]) -> int | None:
    """The one of the columns `among` that has the keys of these values."""
    own, options = columns.sample.own_header, columns.options
    if options.key is not None:
        return key_by_name(columns, among)
    has_text = any(columns.kind(column) == "text" for column in among)
    wants_none = options.keys_file is not None and not has_text
    leading = None
    if own and own.values == values:
        if own.is_marked:
            return own.key
        if own.key in among and own.key != columns.index and _could_be_ids(columns, own.key):
            leading = own.key
    if not wants_none and not any(is_key_name(columns.names[column]) for column in among):
        if leading is not None:
            return leading
        if not columns.sample.header and (ids := _integer_ids(columns, among)) is not None:
            return ids
    if (key := key_by_name(columns, among, leading)) is not None:
        return key
    return columns.index if columns.index in among and not wants_none else None


def _could_be_ids(columns: Columns, column: int) -> bool:
    return columns.kind(column) in ("text", "integer") and mostly_distinct(columns.texts(column))


def _integer_ids(columns: Columns, among: list[int]) -> int | None:
    """Where no column has a name: the first of the others, if it holds integers."""
    if not among or columns.kind(first := among[0]) != "integer":
        return None
    name = show(columns.names[first])
    texts = [column for column in among if columns.kind(column) == "text"]
    if texts and (columns.counts_rows(first) or not _could_be_ids(columns, first)):
        return None
    if not _could_be_ids(columns, first):
        columns.notes.warn(
            f"the integers in {name} repeat, so they were not read as keys; --key {name} does that"
        )
        return None
    if texts:
        columns.notes.warn(
            f"the integers in {name} were read as keys; "
            f"--key {show(columns.names[texts[0]])} takes the text instead"
        )
    return first


def is_like_id(text: str) -> bool:
    """Whether a column of such cells, without quotes, is read as integer ids."""
    return is_integer(text) or _FLOAT_ID.fullmatch(text) is not None


def id_spelling(keys: Sequence[Cell], quotes_tell: bool) -> IdSpelling | None:
    """How the first keys spell integers, if all do that are not missing."""
    texts = [text for text, quoted in keys if text or (quoted and quotes_tell)]
    if not texts or (quotes_tell and any(quoted for _, quoted in keys)):
        return None
    if all(map(is_integer, texts)):
        return "integer"
    return "float" if all(map(_FLOAT_ID.fullmatch, texts)) else None


def whole_ids(keys: list[str], notes: Notes) -> list[str]:
    """The keys with `7.0` as `7`."""
    for key in keys:
        if _FLOAT_ID.fullmatch(key) and not (key.endswith(".0") and abs(float(key)) < 2**53):
            raise notes.error(
                f"the id {show(key)} was saved as a float, and may have lost digits; export the "
                "ids as integers or text, or read no keys with --key ''"
            )
    return [key[:-2] if _FLOAT_ID.fullmatch(key) else key for key in keys]
