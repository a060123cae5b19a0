"""A vec0 table's rows from the plain tables that it keeps them in.

sqlite-vec prepares a statement or opens a blob for each cell, and sorts all rows to give the first.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from sqlite3 import Connection

from vecconv.stores.sqlite.catalog import SqliteTable, Storage
from vecconv.stores.sqlite.vectors import vec0_codec
from vecconv.stores.support.sql import quoted


def from_storage(connection: Connection, table: SqliteTable) -> SqliteTable | None:
    """For reading only. None unless it has just what ours have, in a version that we know."""
    endings = ("info", "rowids", "vector_chunks00", "auxiliary")
    info, rowids, chunks, auxiliary = (quoted(f"{table.name}_{ending}") for ending in endings)
    query = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'"
    plain = {quoted(name) for (name,) in connection.execute(query)}
    needed = {info, rowids, chunks, *[auxiliary] * bool(table.auxiliary)}
    if table.options or not table.widths or "indexed" in table.statement.lower() or needed - plain:
        return None
    query = f"SELECT 1 FROM {info} WHERE key = 'CREATE_VERSION' AND value LIKE 'v0.1.%'"
    if not connection.execute(query).fetchall():
        return None
    ((vector, width),) = table.widths.items()
    decoder = vec0_codec(vector, table.types[vector], width).decoder
    size = decoder.dim * decoder.dtype.itemsize

    def vectors_at(places: Sequence[int]) -> list[bytes]:
        vectors = []
        for chunk, some in groupby(places, lambda place: place >> 32):
            starts = [(place & 0xFFFFFFFF) * size for place in some]
            name = f"{table.name}_vector_chunks00"
            with connection.blobopen(name, "vectors", chunk, readonly=True) as blob:
                blob.seek(first := min(starts))
                content = blob.read(max(starts) + size - first)
            vectors += [content[at - first : at - first + size] for at in starts]
        return vectors

    cells = {name: "id" if kind == "text" else "r.rowid" for name, kind in table.types.items()}
    cells[vector] = "chunk_id << 32 | chunk_offset"
    for at, name in enumerate(table.auxiliary):
        cells[name] = f"(SELECT value{at:02} FROM {auxiliary} WHERE rowid = r.rowid)"
    selected = ", ".join(f"{cell} AS {quoted(name)}" for name, cell in cells.items())
    # With the OFFSET, only the places are sorted, and not the cells too.
    ordered = f"(SELECT * FROM {rowids} ORDER BY chunk_id, chunk_offset LIMIT -1 OFFSET 0)"
    any_order, in_order = (f"(SELECT {selected} FROM {rows} r)" for rows in (rowids, ordered))
    return replace(table, storage=Storage(any_order, in_order, vectors_at))
