"""What an Arrow table's metadata says of its columns: our own tags, and pandas' index."""

import zlib
from dataclasses import dataclass
from typing import Any

import orjson

from vecconv.cells.keys import OTHER_KEYS
from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_paths import ArrowInput, Place
from vecconv.roles.fields import Field
from vecconv.roles.names import is_bare_id

WIDTH_TAG = b"vecconv.dim"
"""In the vector field's metadata: a table without rows has nothing else to show its width."""
ROLE_TAG = b"vecconv.role"
UNNAMED_INDEX = "__index_level_{}__"  # as in the Parquet files that pandas writes

KEYS, VECTORS, KEYLESS_VECTORS, TEXT = "keys", "vectors", "keyless vectors", "text"


def role_tag(role: str, names: list[str]) -> bytes:
    """Other tools pass tags on, so one holds only while the table has the same columns."""
    return f"{role}:{zlib.crc32(ascii(names).encode()):08x}".encode()


def tagged_roles(fields: Any) -> tuple[str | None, str | None, str | None]:
    """The columns that we wrote as keys, vectors and text. The keys are '' if there are none."""
    roles = {role_tag(role, fields.names): role for role in (KEYS, VECTORS, KEYLESS_VECTORS, TEXT)}
    found = {roles.get((field.metadata or {}).get(ROLE_TAG, b"")): field.name for field in fields}
    if KEYLESS_VECTORS in found:
        return "", found[KEYLESS_VECTORS], found.get(TEXT)
    return found.get(KEYS), found.get(VECTORS), found.get(TEXT)


@dataclass(frozen=True)
class PandasIndex:
    name: str | None = None
    """Of the index as a column, if it has one level."""
    place: Place | None = None
    """Set for a range that is only in the metadata, and that says more than the rows' numbers."""
    counts_rows: bool = False
    is_stale: bool = False
    levels: tuple[str, ...] = ()
    """The columns of an index that has several."""

    def refuse_lost_keys(self, key: Field | None, options: ReadOptions, notes: Notes) -> None:
        """Another field must not stand in for ids that are gone."""
        is_settled = options.key is not None or (key and key.declared == "key")
        if self.is_stale and is_bare_id(self.name or "") and not is_settled:
            raise notes.error(
                f"{show(self.name or '')} is named like the keys, but holds pandas' index of other "
                f"rows than the table has; {OTHER_KEYS}"
            )


def pandas_index(table: ArrowInput, notes: Notes) -> PandasIndex:
    try:
        described = orjson.loads((table.fields.metadata or {}).get(b"pandas", b"{}"))
    except orjson.JSONDecodeError:
        return PandasIndex()
    match described:
        case {"index_columns": [str(name)]}:
            return PandasIndex(name)
        case {"index_columns": [str(), str(), *_] as levels}:
            return PandasIndex(levels=tuple(map(str, levels)))
        case {
            "index_columns": [{"start": int(start), "stop": int(stop), "step": int(step)} as index]
        } if step and max(abs(start), abs(stop), abs(stop - start)) < 1 << 63:
            return _range_index(table, index.get("name"), range(start, stop, step), notes)
    return PandasIndex()


def _range_index(table: ArrowInput, label: Any, numbers: range, notes: Notes) -> PandasIndex:
    taken = table.fields.names
    name = UNNAMED_INDEX.format(0) if label is None or str(label) in taken else str(label)
    if name in taken:
        return PandasIndex()
    if label is None and numbers == range(len(numbers)):
        return PandasIndex(name, counts_rows=len(numbers) == table.rows)
    if len(numbers) != table.rows:
        notes.warn(
            f"the pandas index {show(name)} in the metadata is for {counted(len(numbers), 'row')}, "
            f"but the table has {table.rows:,}, so it was left out"
        )
        return PandasIndex(name, is_stale=True)
    return PandasIndex(name, Place((name,), pyarrow().field(name, "int64"), numbers))
