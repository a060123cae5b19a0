"""Keeping an untrusted Arrow schema from reaching the Python code of an extension type."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from vecconv.core.arrow_values import pyarrow

_EXTENSION, _NO_EXTENSION = b"ARROW:extension:name", b"ARROW:extension:void"
_PICKLED = b"arrow.py_extension_type"


def safe_schema(schema: bytes, fields_in: Callable[[bytes], Iterable[Any]]) -> bytes:
    """The serialized schema, at the same length, with no extension types unless all are Arrow's.

    Arrow hands any other to whatever Python code has claimed its name. So the names are looked at
    first, under a label that means nothing to Arrow.
    """
    inert = schema.replace(_EXTENSION, _NO_EXTENSION)
    names = [name for field in fields_in(inert) for name in disabled_extensions(field)]
    is_own = all(name.startswith(b"arrow.") for name in names) and _PICKLED not in schema
    return schema if is_own and _NO_EXTENSION not in schema else inert


def disabled_extensions(field: Any) -> Iterator[bytes]:
    """The names of the extension types in a field that `safe_schema` left as their storage."""
    _ = field.name  # Arrow lets one pass that is not UTF-8, and would fail on it much later
    if (name := (field.metadata or {}).get(_NO_EXTENSION)) is not None:
        yield name
    kind = field.type.value_type if pyarrow().types.is_dictionary(field.type) else field.type
    for number in range(kind.num_fields):
        yield from disabled_extensions(kind.field(number))
