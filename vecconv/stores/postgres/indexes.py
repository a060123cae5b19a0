"""pgvector's index on the vectors: the one that a table has, and the one that it gets."""

from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError
from vecconv.core.notes import Notes
from vecconv.stores.postgres.catalog import PostgresTable
from vecconv.stores.support.settings import allowed, between, is_flag
from vecconv.stores.support.sql import quoted

_PARAMETERS = {
    "hnsw": {"m": between(2, 100), "ef_construction": between(4, 1000)},
    "ivfflat": {"lists": between(1, 32768)},
}
_WIDEST = {"vector": 2000, "halfvec": 4000, "bit": 64000}


def index_settings(table: PostgresTable, column: str | None) -> dict[str, Any]:
    """Of its first index on all the rows of that column, as they are or as halfvec."""
    indexes = table.facts("""
        SELECT attname, amname, split_part(opcname, '_', 1), typname, reloptions FROM pg_index
        JOIN tree ON tree.oid = indrelid JOIN pg_opclass o ON o.oid = indclass[0]
        JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = relam
        JOIN pg_depend ON (classid, objid, refobjid) = ('pg_class'::regclass, indexrelid, indrelid)
        JOIN pg_attribute ON (attrelid, attnum) = (indrelid, refobjsubid)
        JOIN pg_type t ON t.oid = atttypid
        WHERE indisvalid AND indpred IS NULL ORDER BY amname, indkey[0] = 0, indexrelid""")
    for name, method, indexed, stored, options in indexes:
        if name == column and method in _PARAMETERS and indexed in (stored, "halfvec"):
            pairs = (option.partition("=") for option in options or ())
            found = {n: int(value) for n, _, value in pairs if value.isdigit()}
            return {"index": method, **found, **({"as_halfvec": True} if indexed != stored else {})}
    return {}


def index_clause(table: PostgresTable, schema: Schema, notes: Notes) -> tuple[str, ...]:
    """What follows USING, in parts, for pgvector's schema to go between. Empty for no index.

    `table` is the one that will have the rows, if it exists.
    """
    settings, column = schema.settings.get("postgres", {}), schema.vector_name or ""
    if not settings or (table.oid and index_settings(table, column)):
        return ()
    method = "ivfflat" if settings.get("index") == "ivfflat" else "hnsw"
    checks = {"index": lambda value: value == method, "as_halfvec": is_flag}
    if not (settings := allowed(settings, checks | _PARAMETERS[method], notes)).get("index"):
        return ()
    stored = "bit" if schema.is_bits else "halfvec" if schema.dtype == "f2" else "vector"
    is_cast = stored == "vector" and (settings.get("as_halfvec") or schema.width > _WIDEST[stored])
    kind, metric = "halfvec" if is_cast else stored, schema.metric or "hamming" * schema.is_bits
    if schema.width > _WIDEST[kind]:
        raise UsageError(
            f"{notes.name}: pgvector indexes at most {_WIDEST[kind]:,} values a row; "
            "pass --index none, or make the rows shorter with --dim or --pca"
        )
    if metric not in ("cosine", "dot", "l2", "l1", "hamming", "jaccard"):
        raise UsageError(f"{notes.name}: an index is for one metric; pass --metric")
    halves = f"halfvec({schema.width})"
    notes.remark(
        f"built an {method} index for {metric}"
        + f"; a query uses it if it orders by {quoted(column)}::{halves}" * bool(is_cast)
    )
    given = ", ".join(f"{n} = {settings[n]}" for n in _PARAMETERS[method] if n in settings)
    operators = f"{kind}_{metric.replace('dot', 'ip')}_ops)" + f" WITH ({given})" * bool(given)
    if is_cast:
        return f"{method} (({quoted(column)}::", f".{halves}) ", f".{operators}"
    return f"{method} ({quoted(column)} ", f".{operators}"
