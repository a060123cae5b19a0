"""64 bits for each vector or cell. Equal cells get equal bits, whichever type they are held in."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any
from uuid import UUID

import numpy as np
from xxhash import xxh3_64_intdigest

from vecconv.cells.conversion import comparable
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.core.column import ArrowColumn, Column, values_of
from vecconv.core.format import Container
from vecconv.formats.support.arrow_shredding import printed_cells

_NO_TEXT = 1  # the seed for all but text, so that 5 is not "5"
NULL_HASH = np.uint64(xxh3_64_intdigest(b"null", _NO_TEXT))
_ODD = np.uint64(0x9E3779B97F4A7C15)


def byte_hashes(rows: Iterable[Any]) -> Array:
    return np.fromiter(map(xxh3_64_intdigest, rows), np.uint64)


def cell_hashes(column: Column, holder: Container) -> Array:
    """Of the cells as the holder gives them back."""
    if isinstance(column, ArrowColumn):
        parts = [hashes for hashes in map(_arrow_hashes, column.chunks) if hashes is not None]
        if len(parts) == len(column.chunks):
            return np.concatenate(parts)
    cells, stored = values_of(column), holder.stored_cell
    if (kinds := set(map(type, cells))) == {int}:
        return _other_hashes(map(b"%d".__mod__, cells))
    if kinds == {str}:
        return byte_hashes(map(str.encode, cells, repeat("utf-8"), repeat("surrogatepass")))
    held = (cell if type(cell) in (str, int) else stored(cell) for cell in cells)
    return np.fromiter(map(_hash, held), np.uint64)


def paired(first: Array, second: Array) -> Array:
    """A hash of both. It is not linear, so a sum of these shows that two rows traded cells."""
    mixed = first * _ODD + second
    mixed = (mixed ^ mixed >> np.uint64(32)) * _ODD
    return np.asarray(mixed ^ mixed >> np.uint64(29))


def _arrow_hashes(array: Any) -> Array | None:
    pa = pyarrow()
    if pa.types.is_integer(array.type) and (texts := printed_cells(array)):
        return _other_hashes(texts)
    for text, binary in (pa.string(), pa.binary()), (pa.large_string(), pa.large_binary()):
        if array.type == text and not array.null_count:
            return byte_hashes(array.view(binary).to_pylist())
    return None


def _other_hashes(texts: Iterable[bytes]) -> Array:
    return np.fromiter(map(xxh3_64_intdigest, texts, repeat(_NO_TEXT)), np.uint64)


def _hash(cell: object) -> int:
    if isinstance(cell, str | UUID):
        return xxh3_64_intdigest(str(cell).encode("utf-8", "surrogatepass"))
    return xxh3_64_intdigest(b"null" if cell is None else comparable(cell).encode(), _NO_TEXT)
