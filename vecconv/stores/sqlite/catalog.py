"""The tables of an SQLite file and their columns. Its views are never run."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from vecconv.core.errors import show
from vecconv.roles.fields import Field, Kind, kind_of
from vecconv.roles.names import VectorName, is_about_vectors, vector_name
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import quoted
from vecconv.stores.support.statements import COMMENT, QUOTED

_NAME = rf"(?:{QUOTED}|\[[^]]*\]|[^\s/]+)"
_VIRTUAL = re.compile(
    rf"CREATE VIRTUAL TABLE {_NAME}\s*(?:/\*(.*?)\*/\s*)?USING\s+(\w+)\s*(?:\((.*)\))?", re.I | re.S
)
_COMMENT = re.compile(COMMENT, re.S)
_VEC0_COLUMN = re.compile(r"\s*\+?\s*(\w+)\s+(\w+)\s*(?:\[\s*(\d+)\s*\])?(.*)", re.S)
# How the names end of the tables in which each kind of virtual table keeps its data.
_SHADOWS = {
    "vec0": r"chunks|info|rowids|auxiliary|(?:vector_chunks|metadatachunks|metadatatext)\d\d",
    "fts5": "data|idx|content|docsize|config",
    **dict.fromkeys(("fts3", "fts4"), "content|segments|segdir|docsize|stat"),
    **dict.fromkeys(("rtree", "rtree_i32", "geopoly"), "node|parent|rowid"),
}
_LIBSQL_INDEX = re.compile(r"\blibsql_vector_idx\s*\(", re.I)
_SAMPLED_VALUES, _SEARCHED_ROWS = 16, 5000


class Storage(NamedTuple):
    """Subqueries that stand in for a vec0 table. For each vector, they give its place."""

    any_order: str
    in_order: str
    vectors_at: Callable[[Sequence[int]], list[bytes]]


@dataclass(frozen=True)
class SqliteTable:
    name: str
    types: dict[str, str]
    """Each column's declared type, in lower case."""
    description: StoredDescription
    statement: str
    is_vec0: bool = False
    widths: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=dict)
    """These two are of a vec0 table's vector columns."""
    options: tuple[str, ...] = ()
    """What a vec0 table has that ours do not, each as in "the partition key 'user'"."""
    auxiliary: tuple[str, ...] = ()
    libsql_index: str | None = None
    storage: Storage | None = None

    @property
    def sql(self) -> str:
        """For a FROM. libSQL's vector index looks like an empty ordinary one."""
        if self.storage:
            return self.storage.any_order
        return quoted(self.name) + " NOT INDEXED" * bool(self.libsql_index)

    def cells(self, name: str | None, selected: Sequence[Any]) -> Sequence[Any]:
        """A column's, from what a query of `sql` gave."""
        return (
            self.storage.vectors_at(selected) if self.storage and name in self.widths else selected
        )

    def count(self, connection: Any) -> int:
        ((rows,),) = connection.execute(f"SELECT count(*) FROM {self.sql}")
        return int(rows)

    def statement_with(self, description: StoredDescription) -> str:
        if description == self.description or not (found := _VIRTUAL.match(self.statement)):
            return self.statement
        start, end = found.span(1)
        return self.statement[:start] + as_comment(description) + self.statement[end:]

    def sample(self, connection: Any) -> dict[str, list[Any]]:
        """The first few values of each column, less nulls and vec0's vectors."""
        sample: dict[str, list[Any]] = {name: [] for name in self.types}
        for name in self.types.keys() - self.widths:
            rows = f"SELECT {quoted(name)} FROM {self.sql} LIMIT {_SEARCHED_ROWS}"
            with closing(connection.execute(rows)) as cursor:
                values = (value for (value,) in cursor if value is not None)
                sample[name] = list(islice(values, _SAMPLED_VALUES))
        return sample

    def fields(self, connection: Any, sample: dict[str, list[Any]], writes: bool) -> list[Field]:
        """Under the names that they were given. A column's type says little, so its cells tell."""
        given, is_empty = self.given_names, not any(sample.values())
        typed = [given[n] for n, kind in self.types.items() if n in self.widths or "f32_" in kind]
        declared = self.description.declared(given.values(), typed, writes)

        def first_cells(name: str, count: int) -> list[Any]:
            rows = f"SELECT {quoted(name)} FROM {self.sql} LIMIT {count}"
            return list(self.cells(name, [value for (value,) in connection.execute(rows)]))

        def kind(name: str) -> Kind:
            if name in self.widths:
                return Kind.FLOATS
            if is_empty:
                return _kind_of_empty(name, self.types[name])
            is_list = any(str(cell)[:1] == "[" for cell in sample[name][:1])
            is_encoded = given[name] in self.description.encoded and not is_list
            return Kind.OTHER if is_encoded else kind_of(sample[name])

        return [
            Field((given[n],), kind(n), partial(first_cells, n), declared.get(given[n]))
            for n in self.types
        ]

    @property
    def given_names(self) -> dict[str, str]:
        return {name: self.description.renamed.get(name, name) for name in self.types}


def _kind_of_empty(name: str, declared: str) -> Kind:
    if "int" in declared:
        return Kind.INTEGER
    if re.search("real|floa|doub", declared):
        return Kind.FLOAT
    is_meant = vector_name((name,)) >= VectorName.LIKE and not is_about_vectors(name)
    return Kind.FLOATS if is_meant else Kind.BYTES if "blob" in declared else Kind.TEXT


def as_comment(description: StoredDescription) -> str:
    """What stands between /* and */. SQLite keeps a statement, comment and all."""
    return " " + description.text.replace("/", "\\/") + " "


def all_names(connection: Any) -> list[str]:
    """Tables, views and indexes share their names."""
    return [
        n for (n,) in connection.execute("SELECT name FROM sqlite_master WHERE type != 'trigger'")
    ]


def tables_of(connection: Any, only: str | None = None) -> dict[str, SqliteTable]:
    query = "SELECT name, tbl_name, coalesce(sql, '') FROM sqlite_master WHERE type = ? ORDER BY 1"
    statements = {name: sql for name, _, sql in connection.execute(query, ["table"])}
    indexes = connection.execute(query, ["index"])
    libsql = {table: name for name, table, sql in indexes if _LIBSQL_INDEX.search(sql)}
    hidden = {"libsql_vector_meta_shadow", *(f"{index}_shadow" for index in libsql.values())}
    virtual = {name: found for name, sql in statements.items() if (found := _VIRTUAL.match(sql))}
    tables = {}
    for name, sql in statements.items():
        if only not in (None, name):
            continue
        if name.startswith("sqlite_") or name in hidden or _is_shadow(name, virtual):
            continue
        if not sql.upper().startswith("CREATE VIRTUAL"):
            tables[name] = _plain_table(connection, name, sql, libsql.get(name))
        elif name in virtual and virtual[name][2].lower() == "vec0":
            tables[name] = _vec0_table(name, virtual[name])
    return tables


def _is_shadow(name: str, virtual: dict[str, re.Match[str]]) -> bool:
    """Whether a virtual table keeps its data in this one."""
    owner, ending = re.split(r"_(?=(?:vector_chunks\d\d|[^_]*)\Z)|\Z", name, maxsplit=1)
    if not (found := virtual.get(owner)) or (endings := _SHADOWS.get(found[2].lower())) is None:
        return False
    is_unused = (ending == "auxiliary" and "+" not in (found[3] or "")) or (
        ending == "content" and re.search(r"\bcontent\s*=", found[3] or "", re.I)
    )
    return bool(re.fullmatch(endings, ending)) and not is_unused


def _plain_table(
    connection: Any, name: str, statement: str, libsql_index: str | None
) -> SqliteTable:
    columns = list(connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", [name]))
    types = {column: kind.lower() for column, kind, _ in columns}
    keys = [column for column, _, is_key in columns if is_key]
    key = keys[0] if len(keys) == 1 and types[keys[0]] != "blob" else None
    as_json = [column for column, kind in types.items() if kind == "json"]
    description = StoredDescription().with_catalog(key, as_json)
    return SqliteTable(name, types, description, statement, libsql_index=libsql_index)


def _vec0_table(name: str, statement: re.Match[str]) -> SqliteTable:
    description, key = StoredDescription.parse(statement[1]), "rowid"
    types, metrics, options, auxiliary = {}, {}, [], []
    widths: dict[str, int] = {}
    for argument in map(str.strip, _COMMENT.sub(" ", statement[3] or "").split(",")):
        if (found := _VEC0_COLUMN.match(argument)) is None:
            options += [f"the option {show(argument)}"] * bool(argument)
            continue
        column, rest = found[1], found[4].lower()
        types[column] = found[2].lower()
        if found[3]:
            options += [f"the further vector column {show(column)}"] * bool(widths)
            widths[column], metric = int(found[3]), re.search(r"distance_metric\s*=\s*(\w+)", rest)
            metrics[column] = metric[1] if metric else "l2"
        elif re.search(r"primary\s+key", rest):
            key = column
        elif argument.startswith("+"):
            auxiliary.append(column)
        else:
            kind = "partition key" if "partition" in rest else "filterable column"
            options.append(f"the {kind} {show(column)}")
    if key == "rowid" and description.has_keys is not False:
        types = {key: "integer", **types}
    description = description.with_catalog(key, ())
    facts = widths, metrics, tuple(options), tuple(auxiliary)
    return SqliteTable(name, types, description, statement.string, True, *facts)
