"""Further vectors as a store will keep them, so that its writer and --verify see the same."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.cells.further_vectors import Vector, vector_column, vector_of, vector_type
from vecconv.core.arrow_values import leaf_types
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.context import Context
from vecconv.core.description import VectorColumn
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.store import Database, Store
from vecconv.reading.spool import spooled
from vecconv.writing.database.existing import stored_schema
from vecconv.writing.target import Target


def with_matrix_named(schema: Schema, database: Database, name: str, target: Target) -> Target:
    """Rows of several vectors fill those of the same names in a collection that exists."""
    if schema.carried_vectors and schema.vector_name and not target.options.vector_name:
        named = replace(target, options=replace(target.options, vector_name=schema.vector_name))
        with suppress(VecconvError):
            stored_schema(database, name, named, schema.dim)
            return named
    return target


def with_vectors_fitted(
    reading: Reading, store: Store, target: Target, is_new: bool, context: Context
) -> Reading:
    """Those of the store's `vector_kinds` get their `vector_type`, and a width if it is new."""
    schema, notes = reading.schema, context.notes
    if not (own := store.own_vectors(schema)):
        return reading
    if is_new:
        if any(_needs_survey(column, store) for column in own.values()):
            reading = spooled(reading, context)
        own = {n: _settled(n, its, reading, store, target, notes) for n, its in own.items()}
    dtypes = {name: _dtype(schema.column_types.get(name), store) for name in own}

    def fitted(batch: Batch) -> Batch:
        columns = dict(batch.columns)
        for name in own.keys() & columns.keys():
            stored = _stored(batch, name, own[name], dtypes[name], store, is_new, notes)
            columns[name] = vector_column(list(stored), own[name], dtypes[name])
        return replace(batch, columns=columns)

    return reading.with_batches(
        map(fitted, reading.batches),
        further_vectors={**schema.further_vectors, **own},
        column_types={**schema.column_types, **{n: vector_type(own[n], dtypes[n]) for n in own}},
    )


def _needs_survey(column: VectorColumn, store: Store) -> bool:
    if column.kind == "sparse":
        return store.sparse_limits is not None
    return not column.dim or bool(store.metric_for_unit_rows and not column.metric)


def _dtype(kind: Any, store: Store) -> Any:
    is_half = kind is not None and [*map(str, leaf_types(kind))] == ["halffloat"]
    return np.float16 if is_half and "float16" in store.dtypes else np.float32


def _given(batch: Batch, name: str, column: VectorColumn, notes: Notes) -> Iterator[Vector | None]:
    for row, cell in enumerate(values_of(batch.columns.get(name, ()))):
        try:
            yield vector_of(cell, column, np.float64)
        except ValueError as error:
            problem = f"{show(name)}: {error}; leave it out with --keep"
            raise notes.error(problem, batch.place(row)) from None


def _settled(
    name: str, column: VectorColumn, reading: Reading, store: Store, target: Target, notes: Notes
) -> VectorColumn:
    def vectors() -> Iterator[Vector]:
        return (v for batch in reading.batches for v in _given(batch, name, column, notes) if v)

    if column.kind == "sparse":
        if not store.sparse_limits:
            return column
        width, most = store.sparse_limits
        indices = (vector.indices for vector in vectors() if vector.indices is not None)
        if all(len(some) <= most and some.max(initial=0) < width for some in indices):
            return column._replace(dim=min(column.dim or width, width))
        notes.remark(
            f"{show(name)} cannot be searched in {store.name}, whose sparse vectors have at most "
            f"{most:,} values, with indices below {width:,}"
        )
        return column._replace(dim=None)
    dim = column.dim or next((vector.values.shape[-1] for vector in vectors()), 1)
    metric = column.metric
    if store.metric_for_unit_rows and not (metric := metric or target.options.metric):
        if any((abs(np.linalg.norm(v.values, axis=-1) - 1) > 0.01).any() for v in vectors()):
            raise UsageError(
                f"{store.name} needs a metric for {show(name)}, which states none; pass --metric "
                f"{' or '.join(store.usual_metrics)}, or leave it out with --keep"
            )
        metric = store.metric_for_unit_rows
    if metric not in (None, *store.metrics):
        raise UsageError(f"{store.name} cannot search {show(name)} by {metric}; see --keep")
    return column._replace(dim=dim, metric=metric)


def _stored(
    batch: Batch,
    name: str,
    column: VectorColumn,
    dtype: Any,
    store: Store,
    is_new: bool,
    notes: Notes,
) -> Iterator[Vector | None]:
    for row, given in enumerate(_given(batch, name, column, notes)):
        if given is None:
            yield None
            continue
        with np.errstate(over="ignore"):
            values, indices = given.values.astype(dtype), given.indices
        if not np.isfinite(values).all():
            problem = f"{store.name} cannot hold NaN or infinity in {show(name)}; see --keep"
            raise notes.error(problem, batch.place(row))
        # A float's shortest text stands for that float.
        if (values != given.values).any() and (
            values.astype(str).astype("f8") != given.values
        ).any():
            if not is_new:
                problem = f"the collection's {values.dtype} would change the values of {show(name)}"
                raise notes.error(f"{problem}; leave it out with --keep", batch.place(row))
            notes.lose(f"{store.name} rounds the values of {show(name)} to {values.dtype}")
        if indices is None:
            rows = np.atleast_2d(values)
            if (altered := store.stored_vectors(rows, column.metric or "")) is not rows:
                notes.remark(f"{store.name} scales {show(name)} to length 1 under {column.metric}")
            values = altered.reshape(values.shape)
        elif store.sparse_limits and column.dim and not values.all():
            notes.remark(f"{store.name} keeps no zeros in the sparse vectors of {show(name)}")
            values, indices = values[values != 0], indices[values != 0]
        yield Vector(values, indices)
