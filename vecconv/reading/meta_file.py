"""`OUT.meta.json`: a file's description and how its set was written. See docs/byte-layouts.md."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from typing import Any, Self

import orjson

from vecconv.core.description import Description, NewerDescription
from vecconv.core.errors import VecconvError
from vecconv.core.source import Source

OWN_ITEM = "vecconv"
"""Other tools name files so too. Only one that starts with this item is ours."""
SHOWN_TYPES = ("string", "large_string", "int64", "double", "bool", "null")
"""Those that a cell of JSON or CSV shows."""
_STAMPED_BYTES = 1 << 16


@dataclass(frozen=True)
class MetaFile:
    description: Description
    format: str | None = None
    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The stamps of the `data`, `keys` and `columns` that it was written with."""
    read_with: Mapping[str, Any] = field(default_factory=dict)
    """The read options without which the file would look like another table."""
    columns: list[str] = field(default_factory=list)
    """All of the table's, in order."""
    columns_beside: list[str] = field(default_factory=list)
    text_tags: Mapping[str, str] = field(default_factory=dict)
    """For a column beside that has no type: the tag that its strings are written without."""
    categories: Mapping[str, list[Any]] = field(default_factory=dict)
    """Of the columns whose categories have an order."""
    key_type: str | None = None
    guarded: bool = False

    def to_bytes(self) -> bytes:
        own = {spec.name: value for spec in fields(self)[1:] if (value := getattr(self, spec.name))}
        return json.dumps({OWN_ITEM: own, **self.description.to_json()}, indent=2).encode() + b"\n"

    @classmethod
    def read(cls, source: Source, with_types: bool = True) -> Self:
        """Types take pyarrow, which is slow to import."""
        try:
            found = json.load(source.open())
            own, types = found[OWN_ITEM], found.get("column_types") or {}
            if not with_types:
                found["column_types"] = None
            elif not find_spec("pyarrow"):
                found["column_types"] = {n: t for n, t in types.items() if t not in SHOWN_TYPES}
            description = Description.from_json(found)
            items = {name: own[name] for name in _CHECKS if own.get(name) is not None}
            for name, value in items.items():
                if not _CHECKS[name](value):
                    raise ValueError(f"its {name!r} is malformed")
        except NewerDescription as error:
            raise source.error(str(error)) from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise source.error(
                f"this file is damaged ({error}); mend it, or convert the table again"
            ) from None
        return cls(description, **items)

    def refuse_other(self, role: str, source: Source, own_name: str) -> None:
        if role in self.files and not has_stamp(source, self.files[role]):
            raise source.error(
                f"this is not the file that {own_name} was written with. If it was edited, and "
                f'has the same rows in the same order, delete the item "files" in {own_name}; '
                "if it is another table, delete the old one's side files"
            )


def _all_are(container: type, item: type) -> Any:
    def check(value: Any) -> bool:
        items = value.values() if type(value) is dict else value
        return type(value) is container and all(type(one) is item for one in items)

    return check


_READ_WITH = {"key": str, "vector": str, "has_header": bool}
_CHECKS: dict[str, Any] = {
    "format": lambda value: type(value) is str,
    "files": _all_are(dict, dict),
    "read_with": lambda value: all(_READ_WITH.get(n) is type(v) for n, v in value.items()),
    "columns": _all_are(list, str),
    "columns_beside": _all_are(list, str),
    "text_tags": _all_are(dict, str),
    "categories": _all_are(dict, list),
    "key_type": [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)].__contains__,
    "guarded": lambda value: type(value) is bool,
}


def is_ours(source: Source) -> bool:
    """A tool may have sorted the items of ours, and a cut one is still ours."""
    with suppress(VecconvError):
        name = b'"%b"' % OWN_ITEM.encode()
        if b"".join(source.peek(64).split()).lstrip(b"\xef\xbb\xbf").startswith(b"{%b:" % name):
            return True
        with suppress(ValueError, TypeError, KeyError):
            return (
                name in (text := source.peek(1 << 20)) and "format" in orjson.loads(text)[OWN_ITEM]
            )
    return False


def stamp_of(source: Source) -> dict[str, Any]:
    """The start is that of the content, so that a set can be compressed or unpacked."""
    size = "size" if source is source.stored else "compressed_size"
    import hashlib  # which loads OpenSSL

    digest = hashlib.sha256(source.peek(_STAMPED_BYTES)).hexdigest()
    return {size: source.stored.size, "start_sha256": digest}


def has_stamp(source: Source, stamp: Mapping[str, Any]) -> bool:
    return all(
        stamp.get(n, found) == found or found is None for n, found in stamp_of(source).items()
    )
