"""Names and text in SQL, where a parameter cannot stand."""

from collections.abc import Iterable

from vecconv.core.batch import Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_list(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def folded(name: str) -> bytes:
    """The name as SQLite and DuckDB compare it, even in quotes: without ASCII's case."""
    return name.encode(errors="replace").lower()


def written_names(schema: Schema) -> list[str]:
    """Of the keys, the vectors and the other columns, in that order."""
    return [*[schema.key_name or ""] * schema.has_keys, schema.vector_name or "", *schema.columns]


def refuse_clashing_names(names: Iterable[str], notes: Notes) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise notes.error(f"a column cannot be named {show(name)}; leave it out with --keep")
        if (first := seen.setdefault(folded(name), name)) != name:
            raise notes.error(
                f"the columns {show(first)} and {show(name)} differ only in case, which the "
                "database ignores; see --keep, --key-name and --vector-name"
            )
