"""The tables of an SQLite file and their columns. Its views are never run."""

import re
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from vecconv.formats.support.arrow_cells import is_list_as_text
from vecconv.formats.support.choosing import is_key_name, is_like_vectors, is_never_vectors
from vecconv.stores.support.description import Description
from vecconv.stores.support.sql import quoted

_NAME = r"""(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`|\[[^]]*\]|[^\s/]+)"""
_VIRTUAL = re.compile(
    rf"CREATE VIRTUAL TABLE {_NAME}\s*(?:/\*(.*?)\*/\s*)?USING\s+(\w+)\s*(?:\((.*)\))?", re.I | re.S
)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.S)
_VEC0_COLUMN = re.compile(r"\s*\+?\s*(\w+)\s+(\w+)\s*(?:\[\s*(\d+)\s*\])?(.*)", re.S)
# The tables in which sqlite-vec, full-text search and R-trees keep their data.
_SHADOW = re.compile(
    r"(.*?)_(?:chunks|info|rowids|auxiliary|(?:vector_chunks|metadatachunks|metadatatext)\d+|data|idx"
    r"|content|docsize|config|segments|segdir|stat|node|parent|rowid)",
    re.S,
)
_SAMPLED_VALUES, _SEARCHED_ROWS = 16, 5000


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, str]
    """Each column's declared type, in lower case."""
    description: Description
    is_vec0: bool = False
    widths: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=dict)
    """These two are of a vec0 table's vector columns."""

    def sample(self, connection: Any) -> dict[str, list[Any]]:
        """The first few values of each column, less nulls."""
        sample = {}
        for name in self.types:
            rows = f"SELECT {quoted(name)} FROM {quoted(self.name)} LIMIT {_SEARCHED_ROWS}"
            with closing(connection.execute(rows)) as cursor:
                values = (value for (value,) in cursor if value is not None)
                sample[name] = list(islice(values, _SAMPLED_VALUES))
        return sample


def vector_candidates(sample: dict[str, list[Any]]) -> list[str]:
    """The columns of lists or bytes: those that are named like vectors, if any are."""
    cells = {n: v for n, v in sample.items() if v and all(isinstance(c, str | bytes) for c in v)}
    found = [
        name
        for name, values in cells.items()
        if not (is_key_name(name) or is_never_vectors(name))
        and (isinstance(values[0], bytes) or _are_lists(values))
    ]
    return list(filter(is_like_vectors, found)) or found


def _are_lists(texts: list[Any]) -> bool:
    return is_list_as_text(texts) and any(re.match(r"\s*\[\s*[-+.\d]", str(t)) for t in texts)


def all_names(connection: Any) -> list[str]:
    """Tables, views and indexes share their names."""
    return [
        n for (n,) in connection.execute("SELECT name FROM sqlite_master WHERE type != 'trigger'")
    ]


def tables_of(connection: Any) -> dict[str, Table]:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name"
    statements = {name: sql or "" for name, sql in connection.execute(query)}
    virtual = {n for n, sql in statements.items() if sql.upper().startswith("CREATE VIRTUAL")}
    tables = {}
    for name, sql in statements.items():
        shadow = _SHADOW.fullmatch(name)
        if name.startswith("sqlite_") or (shadow and shadow[1] in virtual):
            continue
        if name not in virtual:
            tables[name] = _plain_table(connection, name)
        elif (found := _VIRTUAL.match(sql)) and found[2].lower() == "vec0":
            tables[name] = _vec0_table(name, found[3] or "", Description.parse(found[1]))
    return tables


def _plain_table(connection: Any, name: str) -> Table:
    columns = list(connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", [name]))
    types = {column: kind.lower() for column, kind, _ in columns}
    keys = [column for column, _, is_key in columns if is_key]
    key = keys[0] if len(keys) == 1 and types[keys[0]] != "blob" else None
    as_json = [column for column, kind in types.items() if kind == "json"]
    return Table(name, types, Description().with_catalog(key, as_json))


def _vec0_table(name: str, arguments: str, description: Description) -> Table:
    types, widths, metrics, key = {}, {}, {}, "rowid"
    for found in filter(None, map(_VEC0_COLUMN.match, _COMMENT.sub(" ", arguments).split(","))):
        column, rest = found[1], found[4].lower()
        types[column] = found[2].lower()
        key = column if re.search(r"primary\s+key", rest) else key
        if found[3]:
            widths[column], metric = int(found[3]), re.search(r"distance_metric\s*=\s*(\w+)", rest)
            metrics[column] = metric[1] if metric else "l2"
    if key == "rowid" and description.key != "":
        types = {key: "integer", **types}
    return Table(name, types, description.with_catalog(key, ()), True, widths, metrics)
