"""Names and text in SQL, where a parameter cannot stand."""

import re
from collections.abc import Iterable, Sequence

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


def key_list(keys: Sequence[str], are_integers: bool) -> str | None:
    """What follows IN, unless there are no keys, or SQL's dialects would spell one differently.

    It is never empty, so it may match a row that was not asked for.
    """
    if are_integers:
        items = [key for key in keys if re.fullmatch(r"-?[0-9]+", key)]
        are_plain = all(len(key) < 21 and abs(int(key)) < 2**63 for key in items)
    else:
        items = list(map(literal, keys))
        are_plain = all(key.isprintable() and "\\" not in key for key in keys)
    return f"({', '.join(items) or 0})" if keys and are_plain else None


def respelt_key(key: object) -> str:
    return (
        f"the table takes the key {show(str(key), 200)} for one that it has in another spelling, "
        "so nothing was written; spell it the same in both"
    )
