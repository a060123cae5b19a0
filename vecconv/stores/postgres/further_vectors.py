"""Further vectors in the binary forms of vector, halfvec and sparsevec."""

import struct
from typing import Any

import numpy as np

from vecconv.cells.further_vectors import Vector, vector_column, vector_of
from vecconv.core.batch import Schema
from vecconv.core.column import Column, values_of
from vecconv.core.description import VectorColumn
from vecconv.stores.postgres.catalog import VECTOR_TYPES
from vecconv.stores.postgres.store import Postgres

DTYPES = {**VECTOR_TYPES, "sparsevec": "f4"}
_SPARSE_HEAD = struct.Struct(">ii4x")  # the width and the count; indices then count from 0


def new_types(schema: Schema) -> dict[str, str]:
    """Of the columns that pgvector has a type for."""
    types = {}
    for name, its in Postgres().own_vectors(schema).items():
        dense = "halfvec" if "halffloat" in str(schema.column_types[name]) else "vector"
        if its.dim and (its.kind == "sparse" or its.dim <= Postgres.max_dim):
            types[name] = "sparsevec" if its.kind == "sparse" else dense
    return types


def packed(cells: Column, column: VectorColumn, type_name: str) -> list[bytes | None]:
    def pack(vector: Vector) -> bytes:
        values, count = vector.values.tobytes(), len(vector.values)
        if vector.indices is None:
            return struct.pack(">H2x", count) + values
        return (
            _SPARSE_HEAD.pack(column.dim, count) + vector.indices.astype(">i4").tobytes() + values
        )

    vectors = (vector_of(cell, column, f">{DTYPES[type_name]}") for cell in values_of(cells))
    return [vector and pack(vector) for vector in vectors]


def sparse_array(cells: tuple[bytes | None, ...]) -> Any:
    def unpack(cell: bytes) -> Vector:
        indices, values = np.frombuffer(cell, ">u4", offset=_SPARSE_HEAD.size).reshape(2, -1)
        return Vector(values.view(">f4"), indices)

    return vector_column([unpack(c) if c else None for c in cells], VectorColumn("sparse")).array
