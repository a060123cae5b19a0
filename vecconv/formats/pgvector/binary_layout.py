"""Finding the vector among the fields of binary COPY, which names neither columns nor types."""

import io
import struct
from contextlib import suppress

from vecconv.core.errors import listed
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.pgvector.binary_rows import Fields, read_row, vector_width
from vecconv.formats.pgvector.copy_format import UNREAD_TYPES
from vecconv.formats.pgvector.layout import Layout, numbered_names
from vecconv.formats.support.choosing import KeyCandidates, choose_key, choose_vector
from vecconv.formats.support.scanning import BadRow

_MOST_ROWS = 200


def find_layout(source: Source, options: ReadOptions, start: int) -> Layout:
    columns = _first_columns(source, start)
    names = numbered_names(len(columns) or 1)
    found = [names[at] for at, fields in enumerate(columns) if _are_vectors(fields)]
    for fields in () if found else filter(None, reversed(columns)):
        if len(kinds := set(map(_unread_type, fields))) == 1 and (kind := kinds.pop()):
            raise source.error(UNREAD_TYPES[kind])
    # With none found, reading the last column says what is wrong with it.
    vector = names.index(choose_vector(source.notes, options.vector, found or names[-1:], "column"))
    key = 0 if vector else None
    if options.key is not None:
        rest = [name for name in names if name != names[vector]]
        name = choose_key(source.notes, options.key, KeyCandidates(rest), "column")
        key = None if name is None else names.index(name)
    layout = Layout(names, vector, key)
    if found and layout.others:
        source.notes.warn(
            f"binary COPY does not say what types its columns have, so {listed(layout.other_names)}"
            " cannot be read; dropped. COPY's text format keeps them"
        )
    return layout


def _are_vectors(fields: list[bytes]) -> bool:
    return 2 * sum(map(bool, map(vector_width, fields))) >= len(fields) > 0


def _unread_type(field: bytes) -> str | None:
    """Both start with their width in four bytes; sparsevec goes on with a count and a zero."""
    width, count = int.from_bytes(field[:4]), int.from_bytes(field[4:8])
    if width and field[8:12] == bytes(4) and len(field) == 12 + 8 * count:
        return "sparsevec"
    return "bit" if width and len(field) == 4 + (width + 7) // 8 else None


def _first_columns(source: Source, start: int) -> list[list[bytes]]:
    """The fields that are not NULL, of the first rows that have a vector or else of any."""
    size = 1 << 16
    while True:
        head = source.peek(min(start, MAX_ROW_BYTES) + size)
        rows: list[Fields] = []
        with_vectors: list[Fields] = []
        read = io.BytesIO(head[start:]).read
        with suppress(BadRow, EOFError, struct.error):  # reading proper names these
            while len(with_vectors) < _MOST_ROWS and (
                row := read_row(read, len(rows[0]) if rows else None)
            ):
                if len(rows) < _MOST_ROWS:
                    rows.append(row[0])
                if any(map(vector_width, filter(None, row[0]))):
                    with_vectors.append(row[0])
        if len(with_vectors) >= 3 or len(head) < start + size or size > MAX_ROW_BYTES:
            columns = zip(*(with_vectors or rows), strict=True)
            return [[field for field in column if field is not None] for column in columns]
        size *= 4
