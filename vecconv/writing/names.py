"""Which of the source's names an output keeps."""

import re

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Schema
from vecconv.core.format import Container
from vecconv.core.store import Store
from vecconv.roles import names

# Without the dot of a path, such as `embeddings.float`, or the colon of a typed header.
_FIELD = re.compile(r"[\w-][\w -]{0,99}(?<! )")
_IN_DATABASES = re.compile(r"(?!(?:distance|k|ctid|tableoid|[cx]m(?:in|ax))\Z)[a-z]\w{0,62}", re.A)
_MADE_UP = re.compile(r"rowid|arr_\d+|column \d+|__\w+__")
_COLLECTION = re.compile(r"(?!sqlite_)[A-Za-z0-9](?:[\w-]{0,61}[A-Za-z0-9])?", re.ASCII)


def kept_names(format: Container, source: Container | None, schema: Schema) -> dict[str, str]:
    """By the option that would give each."""
    kept = {}
    key = schema.key_name if schema.has_keys else None
    is_found = key and (format.marks_roles or _shows_keys(key, schema))
    if key and is_found and _suits(key, format, source, schema):
        kept["key_name"] = key
    if (vector := schema.vector_name) and _keeps_vector(vector, format, source, schema):
        kept["vector_name"] = vector
    kept = {option: name for option, name in kept.items() if option in format.options}
    if isinstance(format, Store) and isinstance(source, Store):
        name = (schema.collection_name or "").rpartition(".")[2]  # less its SQL schema
        if _COLLECTION.fullmatch(name) and len(name) >= format.shortest_name:
            kept["collection_name"] = name
    return kept


def _suits(name: str, format: Container, source: Container | None, schema: Schema) -> bool:
    if name in schema.columns or _MADE_UP.fullmatch(name):
        return False
    if format is source and isinstance(source, Store):
        return True
    if not _FIELD.fullmatch(name) or (schema.names_lists and not format.has_arrays):
        return False
    return not isinstance(format, Store) or bool(_IN_DATABASES.fullmatch(name.lower()))


def _keeps_vector(name: str, format: Container, source: Container | None, schema: Schema) -> bool:
    if source and schema.vector_columns and source.vector_name == format.vector_name != VECTOR_NAME:
        return name != format.vector_name  # the values keep a column each
    if name in (VECTOR_NAME, source and source.vector_name):
        return False
    if schema.carried_vectors and name not in schema.columns and _FIELD.fullmatch(name):
        return True  # a query says which of them it means
    if schema.vector_columns and schema.vector_columns[0] != f"{name}_0":
        return False  # the stem of x0, x1...
    if isinstance(format, Store) and format.prefers_unnamed_vector and source is not format:
        return False
    if not _suits(name, format, source, schema):
        return False
    rank = names.vector_name([name])
    rivals = (names.vector_name([column]) for column in schema.columns)
    shows = rank >= names.VectorName.SHORT and all(rank > rival for rival in rivals)
    is_alone = not schema.columns and rank > names.VectorName.AGAINST
    return format.marks_roles or "vector" in schema.evident_roles or shows or is_alone


def _shows_keys(name: str, schema: Schema) -> bool:
    """Whether a reader will find them under this name. If `id` is taken, no other is better."""
    if "key" in schema.evident_roles or KEY_NAME in schema.columns:
        return True
    named = [n for n in (name, *schema.columns) if names.is_id(n) or names.is_word(n)]
    return named == [name]
