"""The statement that makes a vec0 table."""

import re
from dataclasses import replace
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.arrow_paths import is_bytes, is_float, is_text
from vecconv.stores.sqlite.catalog import as_comment
from vecconv.stores.support.description import StoredDescription, warn_of_types
from vecconv.stores.support.sql import quoted, written_names

_MOST_COLUMNS = 16
_RESERVED = ("rowid", "distance", "k")
_LIKE_A_VECTOR_TYPE = re.compile("float|f32|int8|i8|bit", re.IGNORECASE)
_READ_AS = {"text": "string", "blob": "binary", "float": "float64", "integer": "int64"}


def _declared(kind: Any) -> str | None:
    types = pyarrow().types
    if kind is not None and types.is_dictionary(kind):
        kind = kind.value_type
    if kind is None or types.is_uint64(kind):
        return None
    if is_text(kind) or types.is_null(kind):
        return "text"
    if is_bytes(kind):
        return "blob"
    return "float" if is_float(kind) else "integer" if types.is_integer(kind) else None


def create_statement(name: str, schema: Schema, notes: Notes) -> str:
    """The other columns are auxiliary ones, as sqlite-vec's metadata columns hold no nulls."""
    if len(schema.columns) > _MOST_COLUMNS:
        raise notes.error(
            f"a vec0 table holds {_MOST_COLUMNS} other columns at most, not {len(schema.columns)}; "
            "choose with --keep"
        )
    names = _plain_names(schema, name, notes)
    description = StoredDescription.of(schema, lambda kind: _declared(kind) is not None, notes)
    description = replace(description, renamed={new: n for n, new in names.items() if new != n})
    types = {column: _declared(schema.column_types.get(column)) for column in schema.columns}
    read_as = {n: pyarrow().type_for_alias(_READ_AS[kind]) for n, kind in types.items() if kind}
    warn_of_types(schema, read_as, notes)
    columns = (
        [f"{names[schema.key_name]} {_key_type(schema, notes)} primary key"]
        if schema.key_name
        else []
    )
    columns += [f"{names[schema.vector_name or '']} {_vector_type(schema)}"]
    columns += [f"+{names[column]} {kind or 'text'}" for column, kind in types.items()]
    comment = as_comment(description)
    return f"CREATE VIRTUAL TABLE {quoted(name)} /*{comment}*/ USING vec0({', '.join(columns)})"


def _vector_type(schema: Schema) -> str:
    if schema.is_bits:
        return f"bit[{8 * schema.dim}]"  # it takes whole bytes only
    return f"float[{schema.dim}] distance_metric={schema.metric}"


def _key_type(schema: Schema, notes: Notes) -> str:
    if schema.integer_keys and str(schema.key_type) == "uint64":
        notes.remark("SQLite has no uint64, so the keys are text")
        return "text"
    return "integer" if schema.integer_keys else "text"


def _plain_names(schema: Schema, table: str, notes: Notes) -> dict[str, str]:
    """sqlite-vec parses the columns itself, and knows no quotes."""
    names, plain, taken = written_names(schema), {}, {*_RESERVED, table.lower()}
    for name in names:
        new = re.sub(r"\W", "_", name, flags=re.ASCII)
        # It takes `+bitrate integer` for a vector that is named + and has the type bit.
        if not new[:1].isalpha() or (name in schema.columns and _LIKE_A_VECTOR_TYPE.match(new)):
            new = f"c_{new}"
        while new.lower() in taken or (new != name and new in names):
            new += "_"
        taken.add(new.lower())
        plain[name] = new
        if new != name:
            notes.remark(
                f"a vec0 table cannot name a column {show(name)}, so it is {show(new)} there; "
                "vecconv restores the name on reading"
            )
    return plain
