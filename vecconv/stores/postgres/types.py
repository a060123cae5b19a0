"""Which PostgreSQL type holds each Arrow type, and the other way round."""

from typing import Any

from vecconv.cells.further_vectors import vector_type
from vecconv.core.arrow_values import pyarrow
from vecconv.core.description import VectorColumn
from vecconv.formats.support.arrow_paths import is_bytes, is_text
from vecconv.stores.postgres.catalog import VECTOR_TYPES, PostgresColumn

_WRITTEN_AS = {
    "bool": "boolean",
    **dict.fromkeys(("int8", "uint8", "int16"), "smallint"),
    **dict.fromkeys(("uint16", "int32"), "integer"),
    **dict.fromkeys(("uint32", "int64"), "bigint"),
    "uint64": "numeric(20)",
    **dict.fromkeys(("halffloat", "float"), "real"),
    "double": "double precision",
    "null": "text",
    "date32[day]": "date",
    **dict.fromkeys(("time32[s]", "time32[ms]", "time64[us]"), "time"),
    "extension<arrow.uuid>": "uuid",
}
_READ_AS = {
    **{"bool": "bool", "int2": "int16", "int4": "int32", "int8": "int64"},
    **{"float4": "float32", "float8": "float64", "bytea": "binary", "date": "date32"},
    **{"time": "time64[us]", "timestamp": "timestamp[us]", "text": "string", "varchar": "string"},
}


def sql_type(kind: Any) -> str | None:
    """The type that holds its values as they are, if one does."""
    types = pyarrow().types
    if kind is None:
        return None
    if types.is_dictionary(kind):
        return sql_type(kind.value_type)
    if types.is_timestamp(kind) and kind.unit != "ns":
        return "timestamptz" if kind.tz else "timestamp"
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision:
        return f"numeric({kind.precision}, {kind.scale})"
    return "text" if is_text(kind) else "bytea" if is_bytes(kind) else _WRITTEN_AS.get(str(kind))


def is_written_type(column: PostgresColumn) -> bool:
    """Whether we make such columns."""
    others = ("jsonb", "bytea", "timestamp", "timestamptz", "time")
    if column.modifier >= 0:
        return column.type in (*VECTOR_TYPES, "bit", "numeric", "sparsevec")
    return column.type in others or column.type_sql in _WRITTEN_AS.values()


def arrow_type(column: PostgresColumn) -> Any:
    """None for a type that is read as its text."""
    pa, name = pyarrow(), column.type
    if name in VECTOR_TYPES:
        return pa.list_(pa.type_for_alias(VECTOR_TYPES[name]), column.modifier)
    if name == "sparsevec" and column.modifier > 0:
        return vector_type(VectorColumn("sparse"))
    if name.startswith("_") and name[1:] in _READ_AS:
        return pa.list_(pa.type_for_alias(_READ_AS[name[1:]]))
    if name == "numeric" and column.modifier >= 0:
        precision, scale = divmod(column.modifier - 4, 1 << 16)
        decimal = pa.decimal128 if precision <= 38 else pa.decimal256
        return decimal(precision, scale) if scale <= precision <= 76 else None
    if name in ("timestamptz", "uuid"):
        return pa.uuid() if name == "uuid" else pa.timestamp("us", "UTC")
    return pa.type_for_alias(_READ_AS[name]) if name in _READ_AS else None
